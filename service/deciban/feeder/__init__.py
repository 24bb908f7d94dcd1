"""The simulated tub of dice."""
