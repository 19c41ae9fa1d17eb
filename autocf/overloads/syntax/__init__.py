"""What subscripts, comparisons, unpacking and formatting do with staged values."""
