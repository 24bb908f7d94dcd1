"""Throws in, reports out. No I/O and no clock."""
