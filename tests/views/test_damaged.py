"""A damaged saved result is refused, or else it can be drawn."""

import json
from functools import reduce
from operator import getitem

import pytest
from views import samples

import offdiag as od


def damaged(folder, path, value, kind="probabilities"):
    actual, probability = samples.binary(60)
    file = od.evaluate(actual, **{kind: probability}, threshold=0.5).save(folder / "saved.json")
    report = json.loads(file.read_text())
    reduce(getitem, path[:-1], report)[path[-1]] = value
    file.write_text(json.dumps(report))
    return file


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["groups"], [[]]),
        (["calibration"], None),
        (["choice"], {}),
        (["confusions"], True),
        (["matrix", "cells", 0, 1], 99),
        (["matrix", "cells"], [[0, 0, 0]]),
        (["classes", 0, "metrics"], {}),
    ],
)
def test_what_no_page_could_show_is_refused(tmp_path, path, value):
    assert od.load(damaged(tmp_path, ["threshold"], 0.5)).to_text()  # Rewritten, but unchanged.
    with pytest.raises(od.InputError, match="not a whole saved report"):
        od.load(damaged(tmp_path, path, value))


@pytest.mark.parametrize("kind", ["probabilities", "scores"])
@pytest.mark.parametrize("threshold", [1e308, -1e308])
def test_a_threshold_far_beyond_the_scores(tmp_path, kind, threshold):
    ev = od.load(damaged(tmp_path, ["threshold"], threshold, kind))
    assert f">{threshold!r}</output>" in ev.to_html()
    assert ev.plot.threshold().get_xlim()[1] < 2
