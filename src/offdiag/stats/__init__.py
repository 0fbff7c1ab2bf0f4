"""Estimates, intervals and tests. They know counts, and nothing of where the rows came from."""
