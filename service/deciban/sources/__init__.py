"""Where throws come from, as commands."""
