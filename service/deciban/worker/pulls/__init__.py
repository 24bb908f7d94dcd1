"""Counts that the worker fetches from Prometheus."""
