"""Passes that change the tree."""
