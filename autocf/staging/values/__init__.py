"""The staged values: weak numbers, guarded unions, dynamic lists, shapes and marked text."""
