"""Finds and undoes what a region changed."""
