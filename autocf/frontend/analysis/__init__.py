"""Passes that only annotate the tree."""
