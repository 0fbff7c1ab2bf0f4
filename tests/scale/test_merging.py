"""Saved results give what one run gives, say what they cannot, or are refused."""

import json
import shutil

import numpy as np
import pytest
from scale.tables import LARGE, SMALL, P, assert_same, lost, make_table, saved_parts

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
    halves = (
        od.cross_validate(LogisticRegression(), features[at::2], labels[at::2], cv=2)
        for at in (0, 1)
    )
    assert "cross-validation" in lost(merge(tmp_path, *halves))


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

    many = od.evaluate(np.arange(30), logits=np.eye(30))
    assert notes(many, {0: 0.1}).startswith("roc_auc, average_precision, log_loss, brier and")
    assert "scores were not saved" in notes(od.evaluate(data=SMALL, **P), 0.1, with_tally=False)
    pets = od.evaluate(np.array(["cat", "dog"])[SMALL["truth"]], probabilities=TWO_COLUMNS)
    reopened = od.load(pets.save(tmp_path / "pets.json")).at_prevalence({"cat": 0.1})
    assert reopened.ece.value == pytest.approx(pets.at_prevalence({"cat": 0.1}).ece.value)


def test_a_chosen_threshold_stays_marked_as_chosen(tmp_path):
    chosen = od.evaluate(data=SMALL, **P).choose_threshold(maximize="f1")
    again = od.load(chosen.save(tmp_path / "r.json")).at_prevalence(0.1)
    assert again.to_dict()["input"]["tuned"]
    later = od.evaluate(data=make_table(100, seed=1), **P, threshold=chosen.threshold)
    assert merge(tmp_path, chosen, later).to_dict()["input"]["tuned"]


PARTS = {
    "scores": lambda table: od.evaluate(data=table, **P),
    "few labels": lambda table: od.evaluate(table["truth"][:9], table["guess"][:9]),
    "counts": lambda table: od.from_matrix([[3, 2], [1, 4]], rows="actual"),
}


@pytest.mark.parametrize("written", ["saved", "printed", "with costs", "with no list of parts"])
@pytest.mark.parametrize("kind", PARTS)
def test_a_merged_result_does_not_merge_with_its_own_parts(kind, written, tmp_path):
    saved_parts(PARTS[kind], tmp_path)
    pattern, whole = str(tmp_path / "part-*.json"), tmp_path / "part-all.json"
    merged = od.load(pattern)
    (merged.with_costs({"fp": 1, "fn": 2}) if written == "with costs" else merged).save(whole)
    if written == "printed":
        whole.write_text(merged.to_json(), "utf-8")
    if written == "with no list of parts":
        whole.write_text(whole.read_text("utf-8").replace('"parts"', '"other"'), "utf-8")
    with pytest.raises(od.InputError, match=r"part-all\.json.* would count twice"):
        od.load(pattern)


@pytest.mark.parametrize("kind", PARTS)
def test_merged_results_merge_unless_they_share_a_part(kind, tmp_path):
    a, b, c = saved_parts(PARTS[kind], tmp_path)
    ab, bc = (od.load(two).save(tmp_path / f"{two[0].stem}+.json") for two in ([a, b], [b, c]))
    abc = od.load([ab, c])
    assert abc.matrix == od.load([a, b, c]).matrix
    for paths in ([ab, bc], [abc.save(tmp_path / "all.json"), b]):
        with pytest.raises(od.InputError, match="would count twice"):
            od.load(paths)


@pytest.mark.parametrize("scored", [True, False])
def test_the_same_rows_under_another_name_are_refused(scored, tmp_path):
    table = make_table(3000)
    options = P if scored else {"actual": "truth", "predicted": "guess", "scores": False}
    first = od.evaluate(data=table, **options).save(tmp_path / "first.json")
    for again in (
        shutil.copy(first, tmp_path / "copy.json"),
        od.load(first).with_costs({"fp": 1, "fn": 2}).save(tmp_path / "costs.json"),
        od.evaluate(data=table, **options, by="site").save(tmp_path / "sites.json"),
    ):
        with pytest.raises(od.InputError, match="would count twice"):
            od.load([first, again])


@pytest.mark.parametrize(
    "make",
    [
        lambda day: od.evaluate([0, 1, 1], [0, 1, 0]),
        lambda day: od.evaluate([0, 1] * 50_000, probabilities=[0.2, 0.7] * 50_000),
        lambda day: od.evaluate(*np.roll(LARGE["truth", "guess"].to_numpy().T, day, axis=1)),
        lambda day: od.evaluate(data=SMALL, **P, ids=np.arange(600) + 600 * day),
        lambda day: od.from_matrix(np.arange(900).reshape(30, 30), rows="actual"),
    ],
    ids=["few rows", "regular rows", "another order", "other ids", "counts"],
)
def test_separate_parts_with_equal_counts_merge(make, tmp_path):
    for day in range(3):
        (tmp_path / str(day)).mkdir()
        make(day).save(tmp_path / str(day) / "part.json")
    merged = od.load(str(tmp_path / "*" / "part.json"))
    assert merged.matrix.tolist() == (3 * np.array(make(0).matrix)).tolist()
    assert (
        od.load([merged.save(tmp_path / "all.json"), make(3).save(tmp_path / "new.json")]).rows
        == 4 * make(0).rows
    )


@pytest.mark.parametrize("kind", PARTS)
def test_the_same_input_saves_the_same_bytes_anywhere(kind, tmp_path):
    written = []
    for folder in (tmp_path / "here", tmp_path / "there"):
        folder.mkdir()
        paths = saved_parts(PARTS[kind], folder)
        written.append(
            [path.read_bytes() for path in (*paths, od.load(paths).save(folder / "all.json"))]
        )
    assert written[0] == written[1]


def test_sampling_weights_merge_only_with_their_like(tmp_path):
    rows, weights = ([0, 1, 1], [0, 1, 0]), [2, 1, 3]
    plain, sampled = od.evaluate(*rows), od.evaluate(*rows, weights=weights)
    counted = od.evaluate(*rows, weights=weights, weights_are="counts")
    for other in (plain, counted):
        with pytest.raises(od.InputError, match=r"1\.json has sampling weights, and .*0\.json"):
            merge(tmp_path, other, sampled)
    repeated = od.evaluate(*np.repeat(rows, [3, 2, 4], axis=1))
    assert_same(merge(tmp_path, plain, counted), repeated)


def test_merged_clusters_are_not_taken_for_weights(tmp_path):
    a, b, c = saved_parts(lambda t: od.evaluate(data=t, **P, cluster=t["key"] % 20), tmp_path)
    merged = od.load([od.load([a, b]).save(tmp_path / "ab.json"), c])
    assert merged.rows == 600 and not merged.to_dict()["input"]["weighted"]
    with pytest.raises(od.InputError, match=r"has clusters and .* has none"):
        od.load([a, od.evaluate(data=SMALL[200:], **P).save(tmp_path / "rest.json")])


def test_a_merged_segment_is_widened_by_its_own_clusters(tmp_path):
    def make(table):
        rows = np.r_[np.arange(len(table)), np.repeat(np.arange(20), 15)]
        group = np.where(np.arange(len(rows)) < len(table), "single", "repeated")
        cluster = table["key"].to_numpy()[rows] + 10**6 * (group == "single")
        return od.evaluate(table["truth"][rows], table["guess"][rows], cluster=cluster, by=group)

    def width(ev):
        [accuracy] = [s["metrics"]["accuracy"] for s in ev.segments if s["value"] == "repeated"]
        return accuracy["high"] - accuracy["low"]

    # Sixty independent rows near 75% give about 0.22, and 900 would give 0.06.
    assert 0.18 < width(od.load(saved_parts(make, tmp_path, LARGE))) < 0.35


@pytest.mark.parametrize("only_in_a_note", [False, True])
def test_each_label_must_have_one_threshold(only_in_a_note, tmp_path):
    def part(table, last):
        actual = np.column_stack([table["truth"], table["animal"] == "ant"])
        ev = od.evaluate(actual, probabilities=table["p", "p_ant"].to_numpy(), multilabel=True)
        return ev.at_threshold({0: 0.9, 1: 0.9}).at_threshold({0: 0.3, 1: last})

    def merged(last):
        paths = [part(SMALL[:300], 0.4).save(tmp_path / "a.json")]
        paths += [part(SMALL[300:], last).save(tmp_path / "b.json")]
        if only_in_a_note:
            paths[0].write_text(paths[0].read_text("utf-8").replace('"thresholds"', '"x"'), "utf-8")
        return od.load(paths)

    assert_same(merged(0.4), part(SMALL, 0.4), ["value"])
    with pytest.raises(od.InputError, match="different thresholds for their labels"):
        merged(0.6 if only_in_a_note else 0.40000001)
    assert "thresholds" not in part(SMALL, 0.4).at_threshold(0.5).to_json()
