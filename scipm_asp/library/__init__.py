"""YAML files to a typed library."""
