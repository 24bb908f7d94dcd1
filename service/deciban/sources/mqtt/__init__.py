"""The worker's two connections, and what keeps each message counted once."""
