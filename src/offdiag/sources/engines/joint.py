"""Two or more models in one table, counted together so that their rows stay paired."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

from offdiag.sources.engines.counted import Counted
from offdiag.sources.engines.groups import groups
from offdiag.sources.engines.plan import Plan
from offdiag.sources.engines.scan import ROWS
from offdiag.tally.sketch import EXACT, MOST_SCORES


def counted_together(plans: Sequence[Plan], with_scores: bool) -> list[Counted]:
    """The same groups for each plan. Scores pair only if they are exact: else `bits` is None."""
    plans = [replace(plan, choice=replace(plan.choice, by=())) for plan in plans]
    tagged = [replace(plan, tag=f"model{at}_") for at, plan in enumerate(plans)]
    scan, table, bits = plans[0].scan, None, None
    if with_scores:
        query = reduce(add, (plan.query(EXACT) for plan in tagged))
        if (table := scan.grouped(query, MOST_SCORES)) is not None:
            table, bits = table.sort(query.keys), EXACT
    if table is None:
        table = groups(scan, reduce(add, (plan.query(None) for plan in tagged)))
    counted = []
    for plan, tag in zip(plans, (each.tag for each in tagged), strict=True):
        own = {name: name.removeprefix(tag) for name in table.columns if name.startswith(tag)}
        counted.append(Counted(plan, table[[ROWS, *own]].rename(own), bits))
    return counted
