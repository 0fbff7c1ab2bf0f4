"""The few loops over rows. They count, and never hold a formula."""
