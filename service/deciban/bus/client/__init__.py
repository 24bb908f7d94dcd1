"""For programs that talk to a worker."""
