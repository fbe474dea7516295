"""Tables to experiments."""
