"""NumPy on values that depend on a tensor, with NumPy's dtypes and errors."""
