"""The messages and topics, and how they become commands."""
