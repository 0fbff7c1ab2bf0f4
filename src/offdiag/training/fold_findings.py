"""What the folds of a cross-validation show."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from offdiag.analysis.findings import Finding
from offdiag.render import cells
from offdiag.render.cells import Summary
from offdiag.wording import listing, percent

CLEAR_GAP = 0.05


def spread(values: Sequence[float | None]) -> dict[str, float | None]:
    defined = [value for value in values if value is not None]
    return {
        "mean": fmean(defined) if defined else None,
        "sd": stdev(defined) if len(defined) > 1 else None,
    }


def fold_findings(summary: Summary, about: Summary) -> Iterator[Finding]:
    trained, held_out = about["training_accuracy"], summary["metrics"]["accuracy"]
    if trained is not None and trained > max(held_out["value"] + CLEAR_GAP, held_out["high"]):
        yield Finding(
            "training_gap",
            "note",
            f"Accuracy is {percent(trained)} on training rows and {percent(held_out['value'])} on "
            "held-out ones. Forests and nearest neighbours always show such a gap; other models "
            "may gain from more rows or more regularisation.",
        )
    if about["untrained"]:
        yield Finding(
            "class_not_trained",
            "warning",
            f"A fold tested {listing(map(cells.Names(summary), about['untrained']), 5)} without "
            "a row of it to train on, so those rows had to be wrong. Use stratified folds, or "
            "more rows of it.",
        )
