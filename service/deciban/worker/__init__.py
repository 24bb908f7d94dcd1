"""The service: run loop, store, outbox and metrics."""
