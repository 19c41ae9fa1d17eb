"""The three staged values: weak numbers, choices and runs."""
