"""A direct call: checks the guards, finds or makes the trace, runs it, and writes Python's state back."""
