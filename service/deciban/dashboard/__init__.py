"""The web page, the terminal view and the plots."""
