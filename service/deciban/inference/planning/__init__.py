"""What a test will cost, and which die to throw next."""
