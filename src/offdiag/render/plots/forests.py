"""Classes, segments and differences between models, as rows of estimates with intervals."""

from collections.abc import Mapping, Sequence
from math import inf

from offdiag.errors import InputError
from offdiag.render import cells
from offdiag.render.cells import Summary
from offdiag.render.evaluation import expected_accuracies, marked_name, order_note, segment_columns
from offdiag.render.plots.chart import Axis, Forest, brief_names, capital, ends
from offdiag.wording import amount, listing, shortened


def classes(summary: Summary, most: int, metrics: Sequence[str] = (), by: str = "") -> Forest:
    """In their own order if they are few, and otherwise the worst `by` a metric first."""
    entries = [each for each in summary["classes"] if each["metrics"]]
    decided = "tp" in summary["classes"][0]
    metrics = metrics or (
        ["precision", "recall", "f1"] if decided else ["roc_auc", "average_precision"]
    )
    kind, note, ranked_by = (
        "labels" if summary.get("multilabel") else "classes",
        "",
        by or metrics[-1],
    )
    if len(entries) > min(most, 40):
        entries.sort(key=lambda each: _or_last(each["metrics"].get(ranked_by)))
        shown = f"The {most:,} worst of {len(entries):,}" if len(entries) > most else "The worst"
        note = f"{shown} {kind}{' first' * (len(entries) <= most)}, by {cells.title(ranked_by)}. "
        entries = entries[:most]
    columns = {cells.title(m): [each["metrics"].get(m) for each in entries] for m in metrics}
    counts = {_unit(summary): "support"}
    if decided and summary.get("multilabel"):
        counts |= {key.upper(): key for key in ("tp", "fp", "fn", "tn")}
    facts = {title: [amount(each[key]) for each in entries] for title, key in counts.items()}
    names = [each["name"] for each in entries]
    return Forest(
        capital(kind), _scale(columns), names, columns, facts, None, note + _bars(summary)
    )


def segments(summary: Summary, most: int, by: str | None = None) -> Forest:
    known = list(dict.fromkeys(each["by"] for each in summary["segments"]))
    if not known:
        raise InputError("There are no segments to plot. Break the rows down with .by or --by.")
    if (by := by or known[0]) not in known:
        raise InputError(f"The segments are by {listing(known)}, not by {by!r}.")
    entries = [each for each in summary["segments"] if each["by"] == by]
    note = f"{capital(order_note(most, len(entries)))}. "
    entries = entries[:most]
    found = [segment_columns(summary, each) for each in entries]
    columns = {cells.title(name): [own.get(name) for own in found] for name in found[0]}
    names = [marked_name(each) for each in entries]
    facts = {"rows": [amount(each["rows"]) for each in entries]}
    facts |= expected_accuracies(summary, entries)
    title = f"By {shortened(by, 40)}"
    return Forest(title, _scale(columns), names, columns, facts, None, note + _bars(summary))


def differences(summary: Summary, pair: Summary) -> Forest:
    changes = pair["differences"]
    names = [
        cells.title(name) + " (lower is better)" * (cells.better(name) == "lower")
        for name in changes
    ]
    facts = {
        side: [cells.number(change[side]) for change in changes.values()] for side in ("old", "new")
    }
    facts["p"] = [cells.p_cell(change) for change in changes.values()]
    columns = {"change": list(changes.values())}
    return Forest(versus(pair), _change(columns), names, columns, facts, 0, _bars(summary))


def class_differences(summary: Summary, pair: Summary, most: int) -> Forest:
    entries, note = [each for each in pair["classes"] if each["differences"]], ""
    if len(entries) > most:
        entries.sort(key=lambda each: min(c.get("p", 1) for c in each["differences"].values()))
        entries, note = entries[:most], f"The {most:,} clearest changes of {len(entries):,}. "
    columns = {m: [each["differences"][m] for each in entries] for m in ("precision", "recall")}
    facts = {_unit(summary): [amount(each["support"]) for each in entries]}
    names = [each["name"] for each in entries]
    return Forest(versus(pair), _change(columns), names, columns, facts, 0, note + _bars(summary))


def versus(pair: Summary) -> str:
    return "{new} minus {old}".format(**sides(pair))


def sides(pair: Summary) -> dict[str, str]:
    return dict(zip(("old", "new"), brief_names([pair["old"], pair["new"]]), strict=True))


def _change(columns: Mapping[str, Sequence[Summary | None]]) -> Axis:
    return Axis.over("Change", 0, ends(columns))


def _scale(columns: Mapping[str, Sequence[Summary | None]]) -> Axis:
    return Axis.over("", ends(columns))


def _unit(summary: Summary) -> str:
    return "weight" if cells.weighted(summary) else "rows"


def _bars(summary: Summary) -> str:
    return f"Lines are {cells.level(summary)}s."


def _or_last(estimate: Summary | None) -> float:
    return inf if not estimate or estimate["value"] is None else float(estimate["value"])
