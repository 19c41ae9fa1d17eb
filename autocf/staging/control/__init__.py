"""Branches, loops, exits, exceptions and generators under a tensor."""
