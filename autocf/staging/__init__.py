"""Runs converted code on symbolic values. `operators` is the way in; the runtime calls nothing else."""
