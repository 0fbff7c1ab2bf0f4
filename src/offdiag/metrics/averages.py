"""Merged into `registry`."""

from offdiag.metrics.registry import AVERAGES as AVERAGES
from offdiag.metrics.registry import averaged as averaged
from offdiag.metrics.registry import over_actual_classes as over_actual_classes
