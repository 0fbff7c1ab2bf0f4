import json

import numpy as np
import pytest

import offdiag as od

EPOCHS = np.arange(30)
FALLING = 0.1 + np.exp(-EPOCHS / 4)
LEVEL = 0.1 + np.exp(-EPOCHS / 2)


def codes(**series):
    return [found.code for found in od.read_history(series).findings]


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ({"loss": FALLING, "val_loss": FALLING + 0.02 * EPOCHS}, ["overfitting"]),
        ({"loss": [0.5, 0.3, 0.1], "val_loss": [0.4, 0.5, 0.65]}, ["overfitting"]),
        ({"loss": FALLING, "val_accuracy": 1 - FALLING / 2 - 0.01 * EPOCHS}, ["overfitting"]),
        ({"loss": FALLING, "val_loss": LEVEL + (EPOCHS == 29)}, ["stalled"]),
        ({"loss": FALLING, "val_loss": LEVEL - 0.09 * (EPOCHS == 20)}, ["stalled"]),
        ({"loss": FALLING[:8], "val_loss": FALLING[:8] + 0.1}, ["still_improving"]),
        ({"loss": np.geomspace(1, 0.01, 30), "val_loss": [0.7] * 30}, ["memorising"]),
        ({"accuracy": np.linspace(0.5, 1, 9), "val_accuracy": [0.5] * 9}, ["memorising"]),
        ({"loss": [2.3] * 6, "val_loss": [2.31, 2.3] * 3}, ["stalled"]),
        ({"loss": [1, 0.5, np.inf, np.nan], "val_loss": [1, 0.6, 9, np.nan]}, ["diverged"]),
        ({"loss": [1, 0.5, 0.4, 3, 20, 90], "val_loss": [1, 0.6, 0.5, 4, 30, 99]}, ["diverged"]),
        ({"loss": [1, 0.4, 0.4, 0.5, 0.6], "val_loss": [1, 0.5, 0.6, 0.7, 0.8]}, ["got_worse"]),
        ({"loss": FALLING[:8]}, ["still_improving", "no_validation"]),
        ({"loss": [1, 0.5], "val_loss": [1, 2]}, ["too_few_epochs"]),
    ],
)
def test_diagnosis(series, expected):
    assert codes(**series) == expected


@pytest.mark.parametrize("length", [8, 15, 30])
def test_noise_is_seldom_taken_for_overfitting_and_seldom_hides_it(length):
    generator, x = np.random.default_rng(length), np.linspace(0, 1, length)
    loss = 0.3 + np.exp(-8 * x)

    def flagged(rise):
        noisy = ((loss + rise * x) * generator.lognormal(0, 0.05, length) for _ in range(200))
        return np.mean(["overfitting" in codes(loss=loss, val_loss=each) for each in noisy])

    assert flagged(rise=0) <= 0.02
    assert flagged(rise=0.8) >= 0.9


def test_a_few_lucky_epochs_do_not_make_the_rest_overfitting():
    for seed in range(200):
        noise = 1 + np.random.default_rng(seed).normal(0, 0.05, 30)
        found = codes(loss=np.exp(-EPOCHS / 6) + 0.1, val_loss=(FALLING + 0.2) * noise)
        assert not {"overfitting", "got_worse", "memorising"} & set(found), seed


@pytest.mark.parametrize(
    ("loss", "val_loss", "words"),
    [
        (np.geomspace(1, 0.01, 30), LEVEL + 0.5, "only by memorising"),
        ([0.5] + [0.1] * 9, [0.1] * 10, "Stop there, or lower"),
        ([2.3] * 10, [2.3] * 10, "Check the learning rate"),
    ],
)
def test_the_advice_on_a_stall_depends_on_what_training_did(loss, val_loss, words):
    (found,) = od.read_history({"loss": loss, "val_loss": val_loss}).findings
    assert words in found.message


def test_the_headline_says_how_epochs_count_and_doubts_one_without_training():
    log = {"loss": [1, 0.6, 0.5, None], "val_loss": [1, 0.6, 0.7, 0.1]}
    report = " ".join(str(od.read_history(log)).split())
    assert "Epochs 0 to 3, counting from 0" in report
    assert "(0.1000), but that epoch has no training; before it, at epoch 1 (0.6000)." in report


def test_the_best_epochs_and_the_start_of_overfitting():
    history = od.History()
    for row in zip(
        [9, 6, 4, 3, 2, 1], [8, 6, 5, 6, 7, 9], [0.5, 0.7, 0.8, 0.9, 0.9, 0.8], strict=True
    ):
        history.add(loss=row[0], val_loss=row[1], val_accuracy=row[2])
    assert (history.best_loss_epoch, history.best_accuracy_epoch) == (3, 4)
    assert history.findings[0].message.startswith("Overfitting from epoch 4")


@pytest.fixture
def history():
    history, actual = od.History(), ["<cat>", "<cat>", "dog", "dog"]
    for chances in ([0.6, 0.6, 0.6, 0.6], [0.2, 0.6, 0.8, 0.8], [0.2, 0.2, 0.8, 0.8]):
        history.add(validation=od.evaluate(actual, probabilities=chances, positive="dog"), loss=1)
    return history


def test_evaluations_give_loss_accuracy_and_recall(history):
    history.test = od.evaluate([0, 1, 1, 1], [0, 1, 1, 0])
    saved = json.loads(history.to_json())
    assert saved["series"]["val_accuracy"] == {"epochs": [1, 2, 3], "values": [0.5, 0.75, 1]}
    assert history.series["val_loss"][3] == pytest.approx(-np.log(0.8))
    assert saved["classes"][0]["recall"]["values"] == [0, 0.5, 1]
    assert history.matrices[2].tolist() == [[1, 1], [0, 2]]
    assert "On the test rows, accuracy is 75.00%" in history.to_markdown()
    assert "<cat>  0.000  0.500  1.000" in history.to_text(100)


def test_the_plot_draws_the_values(history):
    loss, accuracy, recall = history.plot().axes
    assert list(loss.lines[0].get_ydata()) == [1, 1, 1]
    assert list(accuracy.lines[0].get_ydata()) == [0.5, 0.75, 1]
    assert [text.get_text() for text in recall.get_legend().get_texts()] == ["<cat>", "dog"]


def test_the_page_has_each_epochs_matrix_and_escapes_labels(history):
    page = history.to_html()
    assert page.count("data-epoch=") == 3
    assert "&lt;cat&gt;" in page and "<cat>" not in page
    history.test = od.evaluate([0, 1], [0, 1])
    assert history.to_html().count("data-epoch=") == 3


@pytest.mark.heavy
def test_the_slider_shows_one_epochs_matrix(history):
    from shutil import which

    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
        page.set_content(history.to_html())
        shown = page.locator("[data-epoch]:visible")
        assert shown.get_attribute("data-epoch") == "3"
        page.get_by_role("slider", name="Epoch").press("Home")
        assert shown.get_attribute("data-epoch") == "1"


@pytest.mark.parametrize(
    "losses", [[1.0], [np.nan], [0, 0], [1, 0.5, 1e30, np.nan], FALLING.repeat(99)]
)
def test_any_run_can_be_saved_in_each_form(losses, tmp_path):
    history = od.read_history({"loss": losses})
    for name, start in [("h.svg", "<?xml"), ("h.html", "<!doctype"), ("h.csv", "epoch,loss\n0,")]:
        assert history.save(tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({}, "Give the epoch a value"),
        ({"val_accuracy": 97.5}, "share from 0 to 1"),
        ({"loss": [1, 2]}, "one number"),
        ({"validation": 0.5}, "val_loss="),
        ({"loss": 1, "epoch": "first"}, "must be a number"),
    ],
)
def test_refusals(values, words):
    history = od.History()
    with pytest.raises(od.InputError, match=words):
        history.add(**values)
    assert str(history) == "No epoch has been added yet."
