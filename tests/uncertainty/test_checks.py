from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offdiag as od

FRAUD = od.from_matrix(
    "90 10; 30 870", rows="actual", classes=["fraud", "a>b [ok]"], positive="fraud"
)


@pytest.mark.parametrize(
    ("condition", "plain", "confident"),
    [
        ("recall[fraud]>=0.9", "passed", "undecided"),
        ("recall[fraud] > 90%", "failed", "undecided"),
        ("Sensitivity['FRAUD'] ≥ .8", "passed", "passed"),
        ("recall >= 0.99", "failed", "failed"),
        ("recall[a>b [ok]] => 95 %", "passed", "passed"),
        ("macro F1 > 85%", "passed", "passed"),
        ("worst_recall>=0.91", "failed", "undecided"),
        ("min(precision) >= 0.5", "passed", "passed"),
        ("recall[*] >= 0.8", "passed", "passed"),
        ("error_rate <= 4%", "passed", "undecided"),
    ],
)
def test_conditions(condition, plain, confident):
    assert FRAUD.check(condition).status == plain
    assert FRAUD.check(condition, confident=True).status == confident
    assert ("straddles" in str(FRAUD.check(condition))) == (confident == "undecided")
    assert bool(FRAUD.check(condition)) == (plain == "passed")


@pytest.mark.parametrize("confident", [False, True])
@pytest.mark.parametrize("condition", ["precision[1]>=0", "precision[1]<=1"])
def test_an_undefined_value_never_passes(condition, confident):
    assert od.evaluate([0, 1], [0, 0]).check(condition, confident=confident).status == "failed"


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("accuracy", "put it in quotes"),
        ("accuracy == 1", "Cannot read"),
        ("accuracy >= 90", "write 90%"),
        ("accuracy >= 0,9", "Cannot read"),
        ("recall[frod]>=0.9", "Did you mean 'fraud'"),
        ("accuracy[fraud]>0.5", "takes no class"),
        ("max(recall)>0.5", "best class"),
        ("__import__('os').system('true') > 0", "Cannot read"),
    ],
)
def test_unclear_conditions(condition, words):
    with pytest.raises(od.InputError, match=words):
        FRAUD.check(condition)


PIECES = ["recall", "f", "top", "worst_", "min(", ")", "[", "]", "fraud", "*", ">", "<=", "%", " "]


def test_only_input_errors_come_out():
    pieces = st.sampled_from([*PIECES, "0", ".5", "e", "99", "-", "_"]) | st.text(max_size=3)
    noises, statuses = st.lists(pieces) | st.lists(pieces, max_size=2), []

    # Noise alone is almost never a condition, so some of it goes into one that is.
    @settings(max_examples=400)
    @given(st.sampled_from(["{}", "{}recall > .5", "recall{} > .5", "f1 <= 0{}"]), noises)
    def check(frame, noise):
        with suppress(od.InputError):
            statuses.append(FRAUD.check(frame.format("".join(noise))).status)

    check()
    assert set(statuses) == {"passed", "failed"}
    assert len(statuses) >= 5


def test_a_failure_reads_well():
    result = FRAUD.check("accuracy>0.9", "recall[fraud]>=0.95")
    assert repr(result) == "<recall[fraud]>=0.95 failed: it is 0.900 (0.826 to 0.945)>"
    assert "| **failed** | recall\\[fraud\\]>=0.95 | 0.900 |" in result.to_markdown()
    with pytest.raises(AssertionError, match="1 of 2 checks failed"):
        result.raise_unless_passed()


@pytest.mark.parametrize("old", ["old.csv", "old.json"])
def test_a_regression_beyond_the_margin_fails(cli, old):
    for name, wrong in (("old.csv", 5), ("new.csv", 8)):
        Path(name).write_text(
            "actual,predicted\n" + "1,0\n" * wrong + "1,1\n" * (50 - wrong) + "0,0\n" * 50
        )
    cli("report", "old.csv", "-o", "old.json")

    def status(*arguments):
        return cli("check", "new.csv", "--against", old, *arguments).status

    assert [
        status(),
        status("--margin", "0"),
        status("accuracy", "--margin", "3%"),
        status("recall[1]", "--margin", "3%"),
    ] == [0, 1, 0, 1]
    assert status("accuracy", "--margin", "3%", "--confident") == 3
    assert status("error_rate<=0.1", "--margin", "0.02") == 1
    assert cli("check", old, "--against", "new.csv").status == 0


@pytest.mark.parametrize("condition", ["recall[*]>=0.9", "worst_recall>=0.9", "min_recall>=0.9"])
def test_a_class_that_lost_its_rows_fails_a_limit_on_every_class(condition):
    assert not od.evaluate(["ok"] * 99, ["ok"] * 99, classes=["ok", "fraud"]).check(condition)


def test_a_star_means_every_class_in_either_direction():
    assert not FRAUD.check("recall[*]<0.95")
    assert FRAUD.check("recall[*]<0.97")


def test_a_near_miss_shows_enough_digits():
    assert "0.9667" in str(FRAUD.check("specificity>=0.967"))


@pytest.mark.parametrize(
    "options",
    [{"against": "old.csv"}, {"against": FRAUD, "margin": "1%"}, {"against": FRAUD, "margin": 1}],
)
def test_unclear_regression_limits(options):
    with pytest.raises(od.InputError):
        FRAUD.check("accuracy", **options)


def test_a_count_is_checked_as_it_is():
    assert FRAUD.check("fn <= 10") and not FRAUD.check("fn <= 9")
    with pytest.raises(od.InputError, match="no interval"):
        FRAUD.check("fn <= 10", confident=True)


def write_groups(name, false_alarms):
    rows = (
        f"0,1,{group}\n" * alarms + f"0,0,{group}\n" * (200 - alarms) + f"1,1,{group}\n" * 200
        for group, alarms in false_alarms.items()
    )
    Path(name).write_text("actual,predicted,group\n" + "".join(rows))


def test_a_limit_must_hold_in_every_segment(cli):
    write_groups("p.csv", {"a": 10, "b": 90, "c": 20})
    cli("report", "p.csv", "--by", "group", "-o", "p.json")
    assert cli("check", "p.csv", "fpr<=0.35").status == 0
    for run in (("p.csv", "--by", "group"), ("p.json",)):
        checks = cli("check", *run, "fpr<=0.35", "--format", "json").json["checks"]
        assert [(each.get("segment"), each["status"], each["value"]) for each in checks] == [
            (None, "passed", 0.2),
            ("b", "failed", 0.45),
        ]
    run = cli("check", "p.csv", "fpr<=0.5", "--by", "group")
    assert run.status == 0 and "fpr<=0.5 for group = b" in run.out


@pytest.mark.parametrize("old", ["old.csv", "old.json"])
def test_a_fall_in_one_segment_fails_though_another_hides_it(cli, old):
    write_groups("old.csv", {"a": 70, "b": 10})
    write_groups("new.csv", {"a": 10, "b": 70})
    cli("report", "old.csv", "--by", "group", "-o", "old.json")
    assert cli("check", "new.csv", "--against", old).status == 0
    run = cli("check", "new.csv", "--against", old, "--by", "group")
    assert run.status == 1 and "accuracy not clearly worse for group = b" in run.out


def test_a_saved_baseline_without_the_segments_is_refused(tmp_path):
    ev = od.evaluate([0, 1] * 9, [0, 1] * 9)
    with pytest.raises(od.InputError, match="none of the segments of 'site'"):
        ev.by(site=[0, 0, 1] * 6).check(against=od.load(ev.save(tmp_path / "old.json")))


def test_a_limit_on_every_class_covers_those_that_a_segment_has():
    ev = od.evaluate(list("aabbcc"), list("aabbcc")).by(list("xxxyyy"))
    assert ev.check("worst_recall>=0.9", "macro_f1>=0.9")


ACTUAL = np.arange(1000) % 2


def with_accuracy(share, actual=ACTUAL, **options):
    return od.evaluate(actual, np.where(np.arange(1000) < 1000 * share, actual, 0), **options)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"costs": {"fp": 50, "fn": 50}}, {"costs": {"fp": 1, "fn": 1}}, "different costs"),
        ({"prevalence": 0.99}, {}, "different prevalences"),
        ({"prevalence": 0.99}, {"prevalence": 0.01}, "different prevalences"),
        ({"actual": ACTUAL * 2}, {}, "other classes|actual labels"),
        ({"actual": (np.arange(1000) % 10 > 0) * 1}, {}, "another mix|actual labels"),
        ({"names": ["cat", "dog"]}, {"names": ["dog", "cat"]}, "other classes"),
        ({"positive": 0}, {}, "different positive classes"),
        ({"weights": ACTUAL + 1.0}, {}, "weight the rows differently"),
    ],
)
def test_a_baseline_that_was_judged_otherwise_is_refused(tmp_path, saved, old, new, words):
    baseline = with_accuracy(0.8, **old)
    baseline = od.load(baseline.save(tmp_path / "old.json")) if saved else baseline
    with pytest.raises(od.InputError, match=words):
        with_accuracy(0.4, **new).check(against=baseline)


def test_a_saved_baseline_takes_the_new_costs_and_level(tmp_path):
    old = od.load(with_accuracy(0.8, level=0.5).save(tmp_path / "old.json"))
    change = with_accuracy(0.4, costs={"fp": 1, "fn": 10}).check("cost", against=old).outcomes[0]
    assert (change.status, change.estimate.value) == ("failed", pytest.approx(3 - 1))
    assert with_accuracy(0.76).check(against=old)


def test_a_count_may_move_by_chance_but_not_clearly():
    at = np.arange(400)
    old, near, far = (od.evaluate(at % 2, (at % 2) | (at < n)) for n in (20, 22, 120))
    assert near.check("fp", against=old) and not far.check("fp", against=old)
    assert not near.check("fp", against=old, margin=0)


def test_a_saved_baseline_may_lack_a_rare_class_but_not_a_common_one(tmp_path):
    usual = [0, 1] * 100
    old = od.load(od.evaluate(usual, usual).save(tmp_path / "old.json"))
    assert od.evaluate([*usual, 2], [*usual, 2]).check("accuracy", against=old)
    with pytest.raises(od.InputError, match="other classes"):
        od.evaluate(usual + [2] * 60, usual + [2] * 60).check("accuracy", against=old)
