"""Questions about tables of probabilities."""
