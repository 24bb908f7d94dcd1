"""What looks out for a die that is not what its round assumes. It never changes a decision."""
