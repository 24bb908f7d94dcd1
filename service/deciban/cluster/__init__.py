"""The same tracker on NATS JetStream."""
