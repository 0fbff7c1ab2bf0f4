"""The docs' table of what each source can do, and the one refusal of what it cannot."""

import json

import numpy as np
import pytest
from scale.tables import CLASSES, make_table

import offdiag as od

TABLE = make_table(600)
WIDE = {"actual": "animal", "predicted": False, "probabilities": [f"p_{c}" for c in CLASSES]}
JOBS = {
    "area": lambda ev: ev.roc_auc.value,
    "threshold": lambda ev: ev.at_threshold(0.4, positive="ant").matrix.tolist(),
    "choice": lambda ev: ev.choose_threshold(maximize="f1", positive="bee").matrix.tolist(),
    "prevalence": lambda ev: ev.at_prevalence({"ant": 0.05}).average_precision.value,
    "by": lambda ev: len(ev.by(np.arange(600) % 2).segments),
    "errors": lambda ev: ev.errors().to_dict()["count"],
    "label errors": lambda ev: len(ev.label_errors()),
    "compare": lambda ev: od.compare(ev, ev).fixed,
    "top-k": lambda ev: ev.metric("top_2_accuracy").value,
}
OF_ROWS = {"by", "errors", "label errors", "compare", "top-k"}


def in_memory():
    return od.evaluate(data=TABLE, **WIDE)


def accumulated(keep):
    accumulator = od.Accumulator(CLASSES, keep=keep)
    for part in TABLE.iter_slices(100):
        accumulator.update(part["animal"], probabilities=part[WIDE["probabilities"]].to_numpy())
    return accumulator.evaluate()


SOURCES = {
    "kept rows": (lambda _: accumulated("rows"), set()),
    "engine": (
        lambda _: od.evaluate(data=TABLE.lazy(), **WIDE),
        {"prevalence", "by", "label errors", "top-k"},
    ),
    "saved": (lambda folder: od.load(in_memory().save(folder / "r.json")), OF_ROWS),
    "kept scores": (lambda _: accumulated("scores"), OF_ROWS),
    "kept counts": (lambda _: accumulated("counts"), set(JOBS)),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("source", SOURCES)
def test_a_source_gives_what_the_rows_do_or_says_what_it_lacks(source, job, tmp_path):
    make, refused = SOURCES[source]
    ev = make(tmp_path)
    if job in refused:
        with pytest.raises(od.InputError, match=r"needs the (rows|scores), which|kept no rows"):
            JOBS[job](ev)
    else:
        assert np.ravel(JOBS[job](ev)) == pytest.approx(np.ravel(JOBS[job](in_memory())))


def test_saved_clusters_refuse_another_threshold(tmp_path):
    at = np.arange(400)
    ev = od.evaluate(at % 2, probabilities=(at // 20 + at % 2) / 21, cluster=at // 20)
    with pytest.raises(od.InputError, match="threshold for clustered or held-out results needs"):
        od.load(ev.save(tmp_path / "r.json")).at_threshold(0.2)


def test_the_same_rows_keep_their_fingerprint_at_another_threshold(tmp_path):
    ev = od.evaluate(TABLE["animal"] == "ant", probabilities=TABLE["p_ant"])
    paths = [ev.at_threshold(at).save(tmp_path / f"{at}.json") for at in (0.3, 0.6)]
    marks = [json.loads(path.read_text())["tally"]["fingerprint"] for path in paths]
    assert marks[0] == marks[1]
