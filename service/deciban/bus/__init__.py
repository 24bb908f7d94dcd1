"""The MQTT link and the topic names."""
