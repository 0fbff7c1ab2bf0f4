"""Merged into `registry`."""

from offdiag.metrics.registry import all_metrics as all_metrics
from offdiag.metrics.registry import find_metric as find_metric
from offdiag.metrics.registry import match_metric as match_metric
