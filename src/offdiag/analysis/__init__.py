"""What is worked out from a dataset: estimates, thresholds, segments, comparisons and findings."""
