"""Shows what staging did to a function (`explain`), and compares the result with eager (`verify`)."""
