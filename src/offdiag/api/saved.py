"""Reopen an evaluation that was saved as JSON."""

from typing import Any

import numpy as np

from offdiag.analysis.estimate import Estimate
from offdiag.analysis.evidence import Evidence
from offdiag.errors import InputError
from offdiag.evaluation.evaluation import Evaluation
from offdiag.sources.files.json_files import parse
from offdiag.sources.files.origin import FileOptions, origins
from offdiag.sources.inputs import Reading
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.whole import Tally


def load_results(paths: Any) -> Evaluation:
    origin = origins(paths, FileOptions())[0]
    saved = parse(origin.whole_text(), origin.name)
    if not isinstance(saved, dict) or "format" not in saved:
        raise InputError(f"{origin.name} is not a saved result.")
    labels, matrix = tuple(saved["labels"]), None
    if saved["matrix"]:
        actual, predicted, counts = map(np.array, zip(*saved["matrix"]["cells"], strict=True))
        matrix = ConfusionMatrix.from_cells(labels, actual, predicted, counts)
    evidence = Evidence(
        Tally(labels, saved["rows"], matrix),
        {each["label"]: each["name"] for each in saved["classes"]},
        saved["positive"],
        saved["threshold"],
        level=saved["level"],
        reading=Reading(origin.name),
        known={name: Estimate.from_dict(each) for name, each in saved["metrics"].items()},
    )
    return Evaluation(evidence, saved=saved)
