"""Whether several results are judged alike, so that their figures can be set side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.intervals import quantile
from offdiag.errors import InputError, option
from offdiag.tally.labels import positions, union
from offdiag.types import Array, Label
from offdiag.wording import listing, percent, quoted

FALSE_REFUSALS = 0.001  # How often two samples of one population may be taken for different ones.


def judged_alike(models: Sequence[Evidence], names: Sequence[str]) -> list[Evidence]:
    """The models under the settings that any of them has. Settings that conflict are refused."""
    both = listing(names)
    if len({model.multilabel for model in models}) > 1:
        raise InputError("Cannot compare multi-label rows with rows that have one label each.")
    positives = {model.positive for model in models} - {None}
    if len(positives) > 1:
        raise InputError(
            f"The models have different positive classes. Pass one {option('positive')}."
        )
    if not all(_same_prevalence(models[0], model) for model in models):
        raise InputError(
            f"{both} are judged at different prevalences. Pass the same {option('prevalence')} "
            "to each, or to none."
        )
    if len({is_weighted(model) for model in models}) > 1:
        raise InputError(f"{both} weight the rows differently. Use the same weights.")
    labels = reduce(union, (model.labels for model in models))
    costs, class_names = shared_costs(models, labels), _shared_names(models, both)
    return [
        replace(
            model,
            names=class_names,
            positive=next(iter(positives.intersection(model.classes)), None),
            costs=None if costs is None else costs[np.ix_(*[positions(model.labels, labels)] * 2)],
        )
        for model in models
    ]


def is_weighted(evidence: Evidence) -> bool:
    """Whether the rows have sampling weights, their own or from another prevalence."""
    if (weighed := evidence.rows or evidence.sample) is not None:
        return weighed.squares is not None
    return any(evidence.ranking(label).positives.squares is not None for label in evidence.scored)


def shared_costs(models: Sequence[Evidence], labels: tuple[Label, ...]) -> Array | None:
    """An outcome that no model's table prices costs as much as the class's worst mistake."""
    if all(model.costs is None for model in models):
        return None
    table = np.full((len(labels), len(labels)), np.nan)
    for model in models:
        if model.costs is not None:
            at = np.ix_(*[positions(model.labels, labels)] * 2)
            if (np.abs(table[at] - model.costs) > 0).any():
                raise InputError(
                    f"The models have different costs. Pass the same {option('costs')} to each."
                )
            table[at] = model.costs
    worst = np.nan_to_num(np.fmax.reduce(table, axis=1, keepdims=True), nan=1)
    return np.where(np.isnan(table), worst * (1 - np.eye(len(labels))), table)


def check_same_population(old: Evidence, new: Evidence) -> None:
    """Without rows to pair, the truth must at least have the same classes in the same mix."""
    way_out = "Evaluate the earlier model on these rows."
    before, after = _class_shares(old), _class_shares(new)
    if lone := before.keys() ^ after.keys():
        raise InputError(
            f"The earlier result has other classes: only one of the two has rows of "
            f"{quoted(sorted(lone, key=str))}. {way_out}"
        )
    shares = np.array([(before[label], after[label]) for label in after]).T
    sizes = np.array([old.source.size, new.source.size])
    pooled = sizes @ shares / sizes.sum()
    errors = np.sqrt((pooled * (1 - pooled)).clip(1e-12) * (1 / sizes).sum())
    distances = np.abs(shares[0] - shares[1]) / errors
    if distances.max(initial=0) > quantile(1 - FALSE_REFUSALS / max(len(after), 1)):
        label = list(after)[distances.argmax()]
        raise InputError(
            f"The earlier result has another mix of classes: {new.name(label)} is "
            f"{percent(before[label])} of its rows and {percent(after[label])} of these. "
            f"{way_out} Or judge both at one {option('prevalence')}."
        )


def _class_shares(evidence: Evidence) -> dict[Label, float]:
    supports, sample = evidence.supports, evidence.sample
    total = sample.counts.total[0] if sample else supports.sum()
    pairs = zip(evidence.classes, supports.tolist(), strict=False)
    return {label: support / total for label, support in pairs if support}


def _same_prevalence(first: Evidence, second: Evidence) -> bool:
    mixes = first.prevalence or {}, second.prevalence or {}
    labels = mixes[0].keys() | mixes[1].keys()
    return all(abs(mixes[0].get(label, 0) - mixes[1].get(label, 0)) < 1e-9 for label in labels)


def _shared_names(models: Sequence[Evidence], both: str) -> dict[Label, str]:
    names: dict[Label, str] = {}
    for label, name in (entry for model in models for entry in model.names.items()):
        if names.setdefault(label, name) != name:
            raise InputError(
                f"{both} have other classes: the label {label!r} is named "
                f"{quoted([names[label], name])}. Pass the same {option('names')} to each."
            )
    return names
