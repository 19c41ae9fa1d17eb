"""The foreign-call boundary: where control and values pass between converted code and all other code."""
