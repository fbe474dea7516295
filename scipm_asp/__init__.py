"""Find the mechanism behind a time series."""
