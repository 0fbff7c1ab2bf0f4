"""Rows, and the mergeable tallies that they are reduced to."""
