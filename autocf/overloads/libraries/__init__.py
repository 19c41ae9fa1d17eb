"""Overloads of builtins and libraries. On plain values each does as the original does."""
