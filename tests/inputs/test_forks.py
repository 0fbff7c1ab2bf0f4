"""A forked worker works or is refused. Each case has a fresh interpreter for its parent."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")

SCRIPT = """
import multiprocessing, polars as pl
frame = pl.DataFrame({{"label": ["a", "b"] * 9000, "pred": ["a", "a"] * 9000}})
{parent}

def work(expression):
    import offdiag as od
    import pkgutil
    forks = pkgutil.resolve_name('offdiag.validate.containers')
    forks.PATIENCE = {patience}
    try:
        eval(expression)
    except od.InputError as error:
        return "refused" if "spawn" in str(error) else str(error)
    return "worked"

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*set(pool.map_async(work, {calls}).get(60)))
"""
CALLS = [
    "od.evaluate(data='p.csv')",
    "od.evaluate(data=frame.lazy())",
    "od.evaluate(data=frame)",
    "od.evaluate(frame['label'], frame['pred'])",
]


@pytest.fixture
def in_worker(write):
    write("label,pred,note\na,b,x\nb,b,y\n")

    def run(parent, calls, patience):
        script = SCRIPT.format(parent=parent, calls=calls, patience=patience)
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    return run


@pytest.mark.parametrize("parent", ["pl.read_csv('p.csv')", "frame.sort('pred', 'label')"])
def test_after_the_parent_s_own_use_of_polars(parent, in_worker):
    assert in_worker(parent, CALLS, patience=0.5) == "refused"


def test_results_that_the_parent_made(in_worker):
    parent = "import offdiag as od; held, lazy = od.evaluate('p.csv'), od.evaluate(frame.lazy())"
    calls = ["held.errors().to_dict()", "lazy.errors().to_dict()", "lazy.by('pred')"]
    assert in_worker(parent, calls, patience=0.5) == "refused"


def test_a_parent_that_ran_no_query_leaves_polars_usable(in_worker):
    assert in_worker("import offdiag", CALLS, patience=50) == "worked"
