"""What a table's columns mean."""
