"""Python's `str` and `bytes`, where they depend on a tensor."""
