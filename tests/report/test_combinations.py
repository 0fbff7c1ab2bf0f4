"""Every operation on every kind of evaluation gives a sound result or a clear refusal."""

import json

import numpy as np
import pytest
from scipy.special import expit

import offdiag as od
from offdiag.analysis.curves import CURVES


def kinds(rows):
    rng = np.random.default_rng(rows)
    two, three, sets = (
        rng.integers(0, 2, rows),
        rng.integers(0, 3, rows),
        rng.random((rows, 3)) < 0.4,
    )
    logit, logits = rng.normal(2 * two - 1), rng.normal(np.eye(3)[three])
    gaps = np.where(np.arange(rows) % 4 == 1, None, two ^ (logit > 2))
    return {
        "two labels": {"actual": two, "predicted": logit > 0},
        "three labels": {"actual": three, "predicted": logits.argmax(axis=1)},
        "one class": {"actual": two * 0, "probabilities": expit(logit)},
        "all wrong": {"actual": two, "predicted": 1 - two},
        "probability": {"actual": two, "probabilities": expit(logit).round(1)},
        "two columns": {"actual": two, "logits": np.column_stack([-logit, logit])},
        "score": {"actual": two, "scores": logit},
        "logits": {"actual": three, "logits": logits},
        "scores": {"actual": three, "scores": logits},
        "confidence": {"actual": three, "predicted": two, "confidence": expit(logit)},
        "unanswered": {"actual": two, "predicted": gaps, "logits": logit, "missing": "wrong"},
        "unanswered of three": {
            "actual": three,
            "predicted": gaps,
            "logits": logits,
            "missing": "wrong",
        },
        "sets": {"actual": sets, "logits": logits, "multilabel": True},
        "scored sets": {"actual": sets, "scores": logits, "multilabel": True},
    }


def extras(rows):
    return {
        "plain": {},
        "weights": {"weights": (1 + np.arange(rows)) % 3 / 7},
        "counts": {"weights": (1 + np.arange(rows)) % 3, "weights_are": "counts"},
        "clusters": {"cluster": np.arange(rows) // 4},
    }


def operations(ev, rows):
    rival = lambda: ev.at_threshold(0.7)  # noqa: E731
    yield lambda: ev.with_metrics("all", "worst_f1")
    yield lambda: ev.with_metrics("micro_roc_auc", "worst_ap")
    yield lambda: ev.by(np.arange(rows) % 3)
    yield lambda: ev.at_threshold(0.3, positive=1)
    yield lambda: ev.choose_threshold(costs={"fp": 1, "fn": 3}, positive=1)
    yield lambda: ev.choose_threshold(require="recall>=0.5", confident=True)
    yield lambda: ev.at_prevalence({1: 0.01}).by(np.arange(rows) % 2)
    yield lambda: ev.with_costs({(0, 1): 5})
    yield lambda: ev.check("macro_f1>0.5", against=ev)
    yield lambda: od.compare(ev, ev)
    yield lambda: od.compare(ev, rival(), ev)
    yield ev.errors
    yield ev.label_errors
    yield ev.calibration
    yield lambda: ev.tables
    for kind in CURVES:
        yield lambda kind=kind: ev.curve(kind, 1)


def estimates_in(content):
    if isinstance(content, dict) and {"value", "low"} <= content.keys():
        yield content
    for part in (
        content.values()
        if isinstance(content, dict)
        else content
        if isinstance(content, list)
        else ()
    ):
        yield from estimates_in(part)


@pytest.mark.parametrize("extra", extras(1))
@pytest.mark.parametrize("kind", kinds(1))
@pytest.mark.parametrize("rows", [2, 60])
def test_results_are_sound(rows, kind, extra):
    ev, done = od.evaluate(**kinds(rows)[kind], **extras(rows)[extra]), 0
    for operation in operations(ev, rows):
        try:
            result = operation()
        except od.InputError:
            continue
        done += 1
        assert "nan" not in str(result).replace("unanswered", "").split() or isinstance(
            result, tuple
        )
        if hasattr(result, "to_json"):
            assert result.to_markdown() and result.to_csv()
            for each in estimates_in(json.loads(result.to_json(), parse_constant=pytest.fail)):
                if each["value"] is not None and None not in (each["low"], each["high"]):
                    assert each["low"] <= each["value"] <= each["high"], each
    assert done >= 4
