"""Intervals, thresholds, calibration, comparison, segments, class groups and findings."""
