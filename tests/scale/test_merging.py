"""Saved results give what one run gives, say what they cannot, or are refused."""

import json

import numpy as np
import pytest
from scale.tables import SMALL, P, assert_same, lost, make_table, saved_parts

import offdiag as od


@pytest.fixture
def csv_parts(tmp_path):
    """Each text as a file and as its saved result; the two globs."""

    def write(*texts, header="actual,predicted", **options):
        for at, text in enumerate(texts):
            (path := tmp_path / f"{at}.csv").write_text("\n".join([header, *text.split()]))
            od.evaluate(data=path, **options).save(tmp_path / f"{at}.json")
        return str(tmp_path / "*.json"), str(tmp_path / "*.csv")

    return write


def merge(folder, *evaluations):
    return od.load([ev.save(folder / f"{at}.json") for at, ev in enumerate(evaluations)])


@pytest.mark.parametrize(
    "texts",
    [
        ("Cat,cat Cat,dog", "Dog,dog Dog,cat"),
        ("07,07 10,07", "10,10 11,10"),
        ("1,1 2,1", "1,1 other,2"),
        ("-1,-1 -2,1.5 1.5,-1", "-1,-1 other,-2 -2,other"),
        ("TRUE,TRUE FALSE,TRUE", "1,1 0,0"),
        ("a,A A,A b,a", "a,a A,a B,B"),
    ],
)
def test_labels_are_spelled_as_in_one_run(texts, csv_parts):
    saved, files = csv_parts(*texts)
    assert_same(od.load(saved), od.evaluate(data=files))


def test_scores_and_costs_follow_their_respelled_class(csv_parts):
    options = {"costs": {"fp": 1, "fn": 5}, "probabilities": "p"}
    texts = "TRUE,0.9 FALSE,0.6 TRUE,0.2", "1,0.7 0,0.1"
    saved, files = csv_parts(*texts, header="actual,p", **options)
    assert_same(od.load(saved), od.evaluate(data=files, **options))


@pytest.mark.parametrize(
    "texts", [("cat,cat dog,dog", "Cat,Dog Dog,Cat"), ("07,7 10,10", "7,7 10,10")]
)
def test_spellings_that_cannot_be_settled_are_refused(texts, csv_parts):
    with pytest.raises(od.InputError, match="does not tell which are one class"):
        od.load(csv_parts(*texts)[0])


def test_segments_are_spelled_as_in_one_run(csv_parts, tmp_path):
    saved, files = csv_parts("1,1,1 0,1,2", "1,1,1 0,0,x", header="actual,predicted,g", by="g")
    assert_same(od.load(saved), od.evaluate(data=files, by="g"))
    with pytest.raises(od.InputError, match="text in one part"):
        merge(tmp_path, *(od.evaluate([0, 1], [0, 1], by=by) for by in ([1, 2], ["1", "x"])))


@pytest.mark.parametrize("names", [["dog", "cat"], {2: "cat"}])
def test_conflicting_names_are_refused(names, tmp_path):
    other = [0, 1] if isinstance(names, list) else [1, 2]
    first = od.evaluate([0, 1], [0, 1], names=["cat", "dog"])
    with pytest.raises(od.InputError, match="do not share their classes"):
        merge(tmp_path, first, od.evaluate(other, other, names=names))


def test_words_that_look_like_ranges_stay_segments(tmp_path):
    ev = od.evaluate([0, 1, 1], [0, 1, 0], by=["over 18", "over 65", "over 18"])
    assert {each["value"]: each["rows"] for each in merge(tmp_path, ev, ev).segments} == {
        "over 18": 4,
        "over 65": 2,
    }


def test_what_a_merge_loses_is_named_and_stays_named(tmp_path):
    paths = saved_parts(lambda t: od.evaluate(data=t, **P, costs={"fp": 1, "fn": 4}), tmp_path)
    for path in paths:
        path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"loss": 0.3}))
    merged = od.load(paths)
    assert "mean loss" in lost(merged) and "lowest expected cost" in lost(merged)
    assert lost(merged.at_prevalence(0.1)) == lost(merged)


def test_a_merge_names_the_folds_that_it_loses(tmp_path):
    from sklearn.linear_model import LogisticRegression

    features, labels = SMALL["margin", "age"].to_numpy(), SMALL["truth"].to_numpy()
    ev = od.cross_validate(LogisticRegression(), features, labels, cv=2)
    assert "cross-validation" in lost(merge(tmp_path, ev, ev))


def test_saved_results_and_predictions_do_not_mix(csv_parts):
    with pytest.raises(od.InputError, match=r"0\.csv\) cannot be mixed"):
        od.evaluate(data=list(csv_parts("1,1 0,1")))


TWO_COLUMNS = np.column_stack([1 - SMALL["p"], SMALL["p"]])


@pytest.mark.parametrize(
    "options",
    [
        {"probabilities": SMALL["p"], "weights": SMALL["w"], "by": SMALL["site"]},
        {"probabilities": TWO_COLUMNS},
        {"logits": SMALL["margin"]},
        {"scores": SMALL["margin"]},
    ],
    ids=["weighted", "two columns", "logits", "scores"],
)
def test_saved_scores_of_two_classes_take_another_prevalence(options, tmp_path):
    ev = od.evaluate(SMALL["truth"], **options)
    ours = od.load(ev.save(tmp_path / "r.json")).at_prevalence(0.01)
    assert_same(ours, ev.at_prevalence(0.01))
    assert "left out" not in str(ours) and ours.to_html()


def test_summarized_scores_take_another_prevalence(tmp_path):
    ev = od.evaluate(data=make_table(100_000), **P)
    ours, theirs = (
        each.at_prevalence(0.01) for each in (od.load(ev.save(tmp_path / "r.json")), ev)
    )
    assert abs(ours.roc_auc.value - theirs.roc_auc.value) <= ours.roc_auc.bound
    assert ours.log_loss.value == pytest.approx(theirs.log_loss.value, abs=1e-5)
    assert "approximate" in str(ours)


def test_what_another_prevalence_leaves_out_is_named(tmp_path):
    def notes(ev, mix, with_tally=True):
        path = tmp_path / "r.json"
        ev.save(path) if with_tally else path.write_text(ev.to_json(), "utf-8")
        return od.load(path).at_prevalence(mix).to_dict()["input"]["notes"][-1]

    three = od.evaluate("animal", "said", probabilities="p_ant,p_bee,p_cat", data=SMALL)
    assert notes(three, {"ant": 0.1}).startswith("roc_auc, average_precision, log_loss, brier and")
    assert "scores were not saved" in notes(od.evaluate(data=SMALL, **P), 0.1, with_tally=False)
    pets = od.evaluate(np.array(["cat", "dog"])[SMALL["truth"]], probabilities=TWO_COLUMNS)
    assert notes(pets, {"cat": 0.1}).startswith("log_loss, brier and ece left out")


def test_a_chosen_threshold_stays_marked_as_chosen(tmp_path):
    chosen = od.evaluate(data=SMALL, **P).choose_threshold(maximize="f1")
    again = od.load(chosen.save(tmp_path / "r.json")).at_prevalence(0.1)
    assert again.to_dict()["input"]["tuned"]
    assert merge(tmp_path, chosen, chosen).to_dict()["input"]["tuned"]
