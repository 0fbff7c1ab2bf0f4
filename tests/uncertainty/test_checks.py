from contextlib import suppress
from pathlib import Path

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


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, "0", ".5", "e", "99", "-", "_"]) | st.text(max_size=3)))
def test_only_input_errors_come_out(pieces):
    with suppress(od.InputError):
        assert FRAUD.check("".join(pieces)).status in ("passed", "failed")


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
        status("accuracy", "--margin", "3%"),
        status("recall[1]", "--margin", "3%"),
    ] == [1, 0, 1]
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
