"""From a structure to equations, and from equations to compiled simulation."""
