"""Builds functional `If`, `While` and list operations from traced regions."""
