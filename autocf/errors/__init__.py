"""Refusals. Each stage lists its entries of the catalogue in a module of this package."""

from autocf.errors.base import CATALOGUE, AutocfError, Location, Refusal

__all__ = ["CATALOGUE", "AutocfError", "Location", "Refusal"]
