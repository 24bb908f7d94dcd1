"""From a file's bytes to its rows or records. Nothing here knows what they mean."""
