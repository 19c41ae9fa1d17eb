"""Builtins, libraries and syntax on staged values, and the boundary to unconverted code. They register with staging."""
