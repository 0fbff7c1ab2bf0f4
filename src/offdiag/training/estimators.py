"""What splits, folds and scorers share: a data set's columns, and a fitted classifier's scores."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np

from offdiag.core.labels import positions
from offdiag.core.rows import Coded, ScoreKind
from offdiag.errors import InputError
from offdiag.types import Array, Label
from offdiag.validate.classes import as_list
from offdiag.validate.coding import code
from offdiag.validate.containers import check_alignment, is_a, settle, shape_of, to_numbers


def optional(module: str, purpose: str) -> ModuleType:
    """A module of one of the package's extras."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("sklearn", "scikit-learn")
        raise InputError(
            f"{purpose} needs {package}. Install it with: pip install {package}"
        ) from None


def one_a_row(values: Any, role: str, rows: int | None = None) -> Coded:
    """A column that has a value in each row, and `rows` of them if that is given."""
    column = settle(values, role, rows)
    shape = shape_of(column)
    if len(shape) > 1 or not shape[0] or rows not in (None, shape[0]):
        raise InputError(
            f"{role} must have one value for each {f'of the {rows:,} rows' if rows else 'row'}, "
            f"but has shape {shape}." + " For one-hot rows, pass their argmax." * (len(shape) > 1)
        )
    coded = code(column)
    if None in coded.values:
        missing = np.flatnonzero(coded.codes == coded.values.index(None))
        raise InputError(
            f"{role} is missing in {len(missing):,} of the rows, first at row {missing[0]:,} "
            "(counting from 0). Fill those in, or leave them out."
        )
    return coded


def shared_index(columns: Mapping[str, Any]) -> Any:
    """The index that the pandas objects must agree on, as `Rows.index` holds it, or None."""
    check_alignment(columns)
    indexes = {
        role: column.index
        for role, column in columns.items()
        if is_a(column, "pandas", "Series", "DataFrame")
    }
    if not indexes:
        return None
    pandas = sys.modules["pandas"]
    plain = [role for role, index in indexes.items() if index.equals(pandas.RangeIndex(len(index)))]
    first = next((role for role in indexes if role not in plain), None) or plain[0]
    # Predictions often get a new plain index, but here that is the order which the other has left.
    for role in plain if first not in plain else ():
        if set(indexes[role]) == set(indexes[first]):
            raise InputError(
                f"{first} and {role} have the same index in another order. To align them by index, "
                f"pass {role}.loc[{first}.index]; to pair them by position, pass {role}.to_numpy()."
            )
    return pandas.DataFrame(index=indexes[first])


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")


def score_kind(model: Any) -> ScoreKind | None:
    """The best kind of number that the fitted model gives for each class, if any."""
    if not hasattr(model, "classes_"):
        return None
    if hasattr(model, "predict_proba"):
        return "probabilities"
    settings = model.get_params() if hasattr(model, "get_params") else {}
    by_pairs = any(name.endswith("function_shape") and settings[name] == "ovo" for name in settings)
    if hasattr(model, "decision_function") and not (by_pairs and len(model.classes_) > 2):
        return "scores"
    return None


def score_table(model: Any, kind: ScoreKind, rows: Any, labels: Sequence[Label]) -> Array:
    """A column for each label. One that the model never saw gets the least there is."""
    method = model.predict_proba if kind == "probabilities" else model.decision_function
    own = to_numbers(method(rows), kind)
    if own.ndim == 1:  # The second of two classes against the first.
        own = np.column_stack([(kind == "probabilities") - own, own])
    least = 0 if kind == "probabilities" else np.nextafter(own.min(), -np.inf)
    table = np.full((len(own), len(labels)), least, own.dtype)
    table[:, positions(as_list(model.classes_), labels)] = own
    return table


def by_class(table: Array, labels: Sequence[Label]) -> dict[Label, Array]:
    """The columns under their labels, which no order of `classes` can then shift."""
    return dict(zip(labels, table.T, strict=True))
