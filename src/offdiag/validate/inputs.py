"""What was handed over, how it should be read, and what came of reading it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from offdiag.core.rows import Details, Rows, ScoreKind
from offdiag.errors import InputError, option
from offdiag.types import Array, Label
from offdiag.wording import counted


def _row_number(row: int) -> str:
    return f"row {row:,} (counting from 0)"


@dataclass(frozen=True)
class Options:
    """How labels and numbers are to be read. `od.evaluate` documents each."""

    classes: Sequence[Any] | None = None
    names: Any = None
    positive: Any = None
    threshold: float | None = None
    ignore: Any = None
    missing: Literal["drop", "wrong"] | None = None
    multilabel: bool | None = None
    weights_are: Literal["sampling", "counts"] = "sampling"
    ignore_case: bool | None = None
    bins: int | Sequence[float] | None = None

    def __post_init__(self) -> None:
        for name, allowed in (
            ("missing", ("drop", "wrong")),
            ("weights_are", ("sampling", "counts")),
        ):
            if getattr(self, name) not in (*allowed, None):
                raise InputError(f"Use {option(name, allowed[0])} or {option(name, allowed[1])}.")
        if self.multilabel not in (None, True, False):
            raise InputError(f"{option('multilabel')} is True or False, not {self.multilabel!r}.")


@dataclass(frozen=True)
class Inputs:
    """The columns of one evaluation, each in whatever container it came in."""

    actual: Any
    predicted: Any = None
    scores: Any = None
    kind: ScoreKind = "probabilities"
    score_names: Sequence[Any] | None = None
    weights: Any = None
    ids: Any = None
    cluster: Any = None
    by: Mapping[str, Any] = field(default_factory=dict)
    label_names: Sequence[Any] | None = None
    """The labels that the columns of multi-label indicators stand for."""
    repeats: Array | None = None
    """How many rows each entry stands for, if equal rows were counted; `weights` are then sums."""
    squares: Array | None = None
    from_file: bool = False
    place: Callable[[int], str] = _row_number
    first_place: Callable[[Array], str] | None = None
    """Where the first row of a mask of entries stands, if entries are not in the input's order."""
    details: Details | None = None

    def count(self, entries: Array) -> int:
        """How many rows a mask of entries covers."""
        return int(entries.sum() if self.repeats is None else self.repeats[entries].sum())

    def fault(self, entries: Array, problem: str, way_out: str) -> InputError:
        """The refusal of some rows: how many, the first, and what to do."""
        rows = self.count(entries)
        first = self.first_place(entries) if self.first_place else self.place(int(entries.argmax()))
        where = f"1 row, at {first}" if rows == 1 else f"{counted(rows, 'row')}, first at {first}"
        return InputError(f"{problem} in {where}. {way_out}")


@dataclass(frozen=True)
class Provenance:
    """What the report says about its input."""

    source: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ignored: int = 0
    dropped: int = 0
    tuned: bool = False
    """Whether the threshold was chosen on these rows."""
    used: tuple[str, ...] = ()
    """The columns that a list of rows already shows under its own headings."""
    default_decisions: bool = False
    """Whether the predictions are the argmax or the default cut, which the user did not choose."""


@dataclass(frozen=True)
class Checked:
    """Rows that passed every check, and what was settled on the way."""

    rows: Rows
    names: Mapping[Label, str]
    positive: Label | None
    threshold: float | None
    provenance: Provenance
