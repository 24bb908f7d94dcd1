"""Words, tables and plots for people."""
