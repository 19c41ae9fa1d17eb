"""Runs converted code on staged values: values, then the heap, then the balancer, then control flow."""
