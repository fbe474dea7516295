"""YAML files to a typed library, and back."""

from scipm_asp.library.dump import dump_constraints, dump_library
from scipm_asp.library.format import library_schema
from scipm_asp.library.items import parse_items
from scipm_asp.library.load import load_library, parse_library
from scipm_asp.library.starters import examples, init

__all__ = [
    "dump_constraints",
    "dump_library",
    "examples",
    "init",
    "library_schema",
    "load_library",
    "parse_items",
    "parse_library",
]
