"""The Python objects that traced code reads and writes: finds them, and undoes what a region changed."""
