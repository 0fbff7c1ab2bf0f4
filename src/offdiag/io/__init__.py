"""Frames, files and engines as tables, and the one reader of their columns."""
