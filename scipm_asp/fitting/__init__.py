"""The best values for one structure, and how far to trust them."""
