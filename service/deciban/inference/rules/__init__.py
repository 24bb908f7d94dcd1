"""One module for each kind of test, and the alerts."""
