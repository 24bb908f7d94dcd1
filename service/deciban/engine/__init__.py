"""The dice and their log behind one interface: commits, queries and retention."""
