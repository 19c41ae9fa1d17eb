"""Begins and ends a trace, and is what the runtime hands over to. `operators` is the way in."""
