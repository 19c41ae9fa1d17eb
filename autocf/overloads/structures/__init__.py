"""Data that only the run knows: dicts, sets and linked objects, each written once on top of the dynamic list."""
