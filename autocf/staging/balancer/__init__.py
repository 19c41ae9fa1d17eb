"""Reconciles what the paths of a branch or loop changed."""
