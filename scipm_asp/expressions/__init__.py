"""Expressions: the tree, reading and printing it, and its derivatives."""
