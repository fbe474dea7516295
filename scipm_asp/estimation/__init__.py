"""The one description of what is fitted: unknowns, observations with their noise, and the protocol."""
