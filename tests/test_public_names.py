"""What editors and type checkers see of the library."""

import inspect
import re
import typing

import pytest

import offdiag as od
import offdiag.sklearn

TYPES = [each for name in od.__all__ if inspect.isclass(each := getattr(od, name))]


def public_members():
    """Every public name, with the members that our own classes declare."""
    yield from ((name, getattr(od, name)) for name in od.__all__)
    yield from ((f"sklearn.{n}", getattr(offdiag.sklearn, n)) for n in offdiag.sklearn.__all__)
    for kind in TYPES:
        for base in (base for base in kind.__mro__ if base.__module__.startswith("offdiag")):
            for name, member in vars(base).items():
                if name[0] != "_" and member is inspect.getattr_static(kind, name):
                    yield f"{base.__name__}.{name}", getattr(member, "__func__", member)


MEMBERS = {n: m for n, m in public_members() if callable(m) or hasattr(m, "__get__")}
FUNCTIONS = {name: member for name, member in MEMBERS.items() if inspect.isfunction(member)}
# Their examples need a training run, and are in docs/training.md.
OF_FRAMEWORKS = {"evaluate_model", "keras_callback", "lightning_callback"}


def test_every_public_name_has_a_docstring():
    assert len(MEMBERS) > 150
    assert [name for name, member in MEMBERS.items() if not inspect.getdoc(member)] == []


def test_every_function_has_an_example():
    without = {name for name, each in FUNCTIONS.items() if ">>>" not in inspect.getdoc(each)}
    assert without <= OF_FRAMEWORKS


def test_every_argument_is_described():
    undescribed = [
        f"{name}({argument})"
        for name, function in FUNCTIONS.items()
        for argument in inspect.signature(function).parameters.keys() - {"self", "cls"}
        if not re.search(rf"\b{argument}\b", inspect.getdoc(function).partition(">>>")[0])
    ]
    assert undescribed == []


def test_every_type_that_is_returned_is_exported():
    ours = {"Evaluation"}
    for member in MEMBERS.values():
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        returned = getattr(function, "__annotations__", {}).get("return", "")
        text = returned if isinstance(returned, str) else inspect.formatannotation(returned)
        ours |= set(re.findall(r"\b[A-Z][a-z]\w+", text))
    others = {*typing.__all__, "None", "Array", "Label", "Axes", "Path", "Figure", "DataFrame"}
    assert ours - others - {"ForwardRef", "Formula"} <= set(od.__all__)


@pytest.mark.heavy
def test_strict_mypy_knows_the_metrics_and_flags_a_misspelling(tmp_path):
    from mypy import api

    (program := tmp_path / "program.py").write_text(
        "from typing import assert_type\n"
        "import numpy as np\n"
        "import offdiag as od\n"
        "ev = od.evaluate([0, 1], probabilities=np.array([0.2, 0.8]))\n"
        "assert_type(ev.roc_auc, od.Estimate)\n"
        "assert_type(ev.macro_f1, od.Estimate)\n"
        "assert_type(ev.recall[1], od.Estimate)\n"
        "assert_type(ev.accuracy >= 0.9, bool)\n"
        "assert_type(ev.accuracy - ev.balanced_accuracy, float)\n"
        "assert_type(ev.at_threshold(0.3).check('f1>0.5'), od.CheckResult)\n"
        "od.evaluate('a', 'b', data='p.csv', by=['x'], costs={'fp': 1}, names={0: 'no'})\n"
        "ev.at_treshold(0.3)\n"
    )
    output = api.run(["--strict", "--follow-imports=silent", str(program)])[0]
    errors = [line for line in output.splitlines() if ": error:" in line]
    assert len(errors) == 1 and ':12: error: "Evaluation" has no attribute' in errors[0], output
