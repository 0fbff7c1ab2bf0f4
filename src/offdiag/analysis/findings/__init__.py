"""What someone should know about an evaluation. A new finding is one decorated function."""

from offdiag.analysis.findings import of_classes, of_scores, of_segments
from offdiag.analysis.findings.registry import Finding, Level, findings

__all__ = ["Finding", "Level", "findings", "of_classes", "of_scores", "of_segments"]
