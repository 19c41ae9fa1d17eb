"""Shows what staging did to a function (`explain`), and compares the result with eager (`verify`)."""

# The views that a report can be saved as.
SUFFIXES = ".html", ".svg", ".txt"
