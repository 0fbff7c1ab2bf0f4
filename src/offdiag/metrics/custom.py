"""Merged into `registry`."""

from offdiag.metrics.registry import register_metric as register_metric
