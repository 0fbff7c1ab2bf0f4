"""Files as tables. Polars is imported only from here, so arrays never meet its threads."""
