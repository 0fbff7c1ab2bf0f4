"""Models that are columns of one large table, paired where the table lies."""

from collections.abc import Sequence
from dataclasses import replace

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import FROM_SCORES, applicable, estimate, is_per_class
from offdiag.analysis.scanned import Scanned, only_counts
from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.stats.estimate import Estimate


def ready_to_pair(models: Sequence[Dataset]) -> list[Dataset]:
    """Each model with entries that line up: its rows, or groups that all the models share.

    Where scores cannot be paired, the estimates from them come along as `known`.
    """
    scanned = [model for model in models if isinstance(model, Scanned)]
    scans = [model.counted.plan.scan for model in scanned]
    one_table = len(scanned) == len(models) and all(map(scans[0].is_same, scans))
    if not one_table and any(scan.name is None for scan in scans):
        raise InputError(
            "An engine's rows have no order, so models are compared as two columns of one frame. "
            "Join them by id, and pass that same frame as data to each evaluation."
        )
    if not one_table or all(model.fits_in_memory for model in scanned):
        held = [m.in_memory("A comparison") if isinstance(m, Scanned) else m for m in models]
        return [model.of(model.each_row("A comparison")) for model in held]
    from offdiag.io.lazy.groups import counted_together

    plans = [model.plan_as_now for model in scanned]
    exact = not any(len(model.counted.mixed.lows) for model in scanned)
    together = counted_together(plans, exact and all(plan.has_lone_score for plan in plans))
    paired = all(each.bits is not None for each in together)
    ready = []
    for model, counted in zip(scanned, together, strict=True):
        model.counted.check_same_rows(counted)
        own = model.with_rows(counted.rows)
        assert own.rows is not None
        rows = replace(
            own.rows, refuse_singly=only_counts, scores=own.rows.scores if paired else None
        )
        ready.append(replace(own, source=rows, known={} if paired else _from_scores(model)))
    return ready


def _from_scores(model: Dataset) -> dict[str, Estimate]:
    metrics = applicable(model, [find_metric(name) for name in FROM_SCORES])
    areas = [m for m in metrics if m.scope == "ranking" and is_per_class(m)]
    return {m.name: estimate(model, m) for m in metrics} | {
        f"{m.name}[{label}]": estimate(model, m, label) for m in areas for label in model.scored
    }
