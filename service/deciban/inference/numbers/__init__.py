"""Tests of numbers: a mean against its target, and two arms by their means or quantiles."""
