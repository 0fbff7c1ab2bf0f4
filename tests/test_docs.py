"""Run the Python and the commands in the README and the docs, each page in an empty folder."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import offdiag as od
from offdiag.analysis.findings import FINDERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HEAVY = re.compile(
    r"^(import|from) (torch|keras|lightning|transformers|duckdb|dask|pyspark|ibis)", re.M
)


def write_sample_files():
    """The files that the pages' commands name."""
    digits = pl.read_csv(files("offdiag") / "data" / "digits.csv")
    digits.write_csv("predictions.csv")
    new = digits["id", "actual", "predicted"]
    old = new.with_columns(predicted=pl.col("predicted") * (pl.col("id") % 20 > 0))
    new.write_csv("new.csv")
    new.write_excel("results.xlsx")
    old.write_csv("old.csv")
    new.select("actual", old=old["predicted"], new="predicted").write_csv("both.csv")
    rng = np.random.default_rng(0)
    fraud = rng.random(4000) < 0.05
    scores = {
        "actual": np.where(fraud, "fraud", "ok"),
        "p_fraud": 1 / (1 + np.exp(-rng.normal(4 * fraud - 5, 2))),
        "channel": rng.choice(["web", "shop", "phone"], 4000),
    }
    pl.DataFrame(scores).write_csv("scores.csv")


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)


def runnable_pages():
    for page in filter(blocks, PAGES):
        heavy = any(HEAVY.search(code) for _, code in blocks(page))
        yield pytest.param(page, id=page.name, marks=[pytest.mark.heavy] * heavy)


@pytest.mark.parametrize("page", list(runnable_pages()))
def test_the_code_runs(cli, page):
    write_sample_files()
    names = {"__name__": "page"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^\$ offdiag (.*)", code, re.M) * (language == "console"):
            run = cli(*shlex.split(line, comments=True))
            assert run.status == 0, f"{line}\n{run.out}{run.err}"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "ARCHITECTURE.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    targets = re.findall(r"\]\((?!http)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_finding_is_documented():
    page = (ROOT / "docs" / "reading.md").read_text()
    assert [f.__name__ for f, _, _ in FINDERS if f"`{f.__name__}`" not in page] == []


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    members = [name for name in dir(od.Evaluation) if not name.startswith("_")]
    assert [name for name in od.__all__ + members if not re.search(rf"\b{name}\b", page)] == []
