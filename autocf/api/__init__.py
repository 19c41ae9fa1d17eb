"""The decorators and other entry points."""
