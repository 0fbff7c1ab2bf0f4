"""Data too large to hold: it is grouped where it lies, and only the groups come here."""
