"""Which structures to fit, and where."""
