"""YAML files to a typed library, and back."""

from scipm_asp.library.dump import dump_constraints, dump_library
from scipm_asp.library.items import parse_items
from scipm_asp.library.load import load_library, parse_library

__all__ = ["dump_constraints", "dump_library", "load_library", "parse_items", "parse_library"]
