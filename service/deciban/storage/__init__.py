"""The state file of a single worker."""
