"""Reads people's files into throws."""
