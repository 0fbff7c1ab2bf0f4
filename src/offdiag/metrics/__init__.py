"""Formulas over tallies, each written once."""
