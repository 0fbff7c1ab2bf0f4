"""The shape that a saved report must have. Keys that it does not list are kept as they are."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from offdiag.core.rows import ScoreKind
from offdiag.errors import InputError
from offdiag.report.build import FORMAT, Plain
from offdiag.report.stored_tally import Amount, Packed, StoredTally, Value

Whole = Annotated[int, Meta(ge=0, le=2**53)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Number(Struct):
    value: float | None
    low: float | None = None
    high: float | None = None
    se: float | None = None
    p: float | None = None
    bound: float | None = None
    method: str = ""
    note: str = ""
    reason: str = ""


class Class(Struct):
    label: Value
    name: str
    support: Amount
    metrics: dict[str, Number]
    tp: Amount = 0
    fp: Amount = 0
    fn: Amount = 0
    tn: Amount = 0


class Measured(Struct):
    metrics: dict[str, Number]
    classes: list[Class]


class Segment(Measured):
    by: str
    value: Value | None
    rows: Whole


class Matrix(Struct):
    rows: Literal["actual"]
    cells: Annotated[list[tuple[Whole, Whole, Amount]], Meta(min_length=1)]


class Input(Struct):
    source: str | None
    columns: dict[str, str]
    notes: list[str]
    ignored: Whole
    dropped: Whole
    weighted: bool
    parts: list[str] = []
    default_decisions: bool = False


class Finding(Struct):
    code: str
    level: Literal["warning", "note"]
    message: str


class Mix(Struct):
    label: Value
    share: Share


class LabelThreshold(Struct):
    label: Value
    threshold: float


class Before(Struct):
    threshold: float | None
    fp: Amount
    fn: Amount


class Choice(Struct):
    shortest: float
    near_best: tuple[float, float]


class Confusion(Struct):
    actual: Value
    predicted: Value
    count: Amount
    share: Share


class Bin(Struct, rename={"start": "from"}):
    start: Share
    to: Share
    rows: Amount
    stated: float
    observed: float
    low: float | None
    high: float | None


class Calibration(Struct):
    label: Value | None
    bins: list[Bin]


class Fingerprint(Struct):
    digest: str
    unique: bool


class TallySection(Struct, omit_defaults=True):
    counts: StoredTally
    clustered: bool
    costs: Packed | None
    fingerprint: Fingerprint | None = None
    near_best: tuple[float | None, float | None] | None = None


class Spread(Struct):
    mean: float | None
    sd: float | None


class Folds(Struct):
    folds: list[dict[str, float | None]]
    spread: dict[str, Spread]
    training_accuracy: Share | None
    dummy_accuracy: Share


class Report(Measured):
    rows: Annotated[int, Meta(ge=1, le=2**53)]
    labels: Annotated[list[Value], Meta(min_length=1)]
    positive: Value | None
    threshold: float | None
    level: Annotated[float, Meta(ge=0.5, le=0.9999)]
    multilabel: bool
    scores: ScoreKind | None
    input: Input
    prevalence: list[Mix] | None
    asked: list[str]
    matrix: Matrix | None
    averages: dict[str, dict[str, Number]]
    segments: list[Segment]
    findings: list[Finding]
    confusions: list[Confusion]
    groups: list[Annotated[list[Value], Meta(min_length=1)]] = []
    calibration: Calibration | UnsetType = UNSET
    thresholds: list[LabelThreshold] = []
    before: Before | None = None
    choice: Choice | None = None
    held_out: Measured | None = None
    cross_validation: Folds | None = None
    loss: float | None = None
    tally: TallySection | None = None

    def __post_init__(self) -> None:
        """What the page and the plots rely on, and the text does not."""
        if self.matrix is None:
            return
        if max(max(cell[:2]) for cell in self.matrix.cells) >= len(self.labels):
            raise ValueError("a cell of the matrix has no label")
        if not any(count for *_, count in self.matrix.cells):
            raise ValueError("the matrix is empty")
        if not all(each.metrics.keys() >= {"recall", "precision"} for each in self.classes):
            raise ValueError("a class lacks its recall or its precision")


def decode(content: bytes, name: str) -> tuple[Plain, Report]:
    """The summary as it was written, without the tally; and all of it, with its types checked."""
    try:
        plain: Any = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        version = plain.get("format") if isinstance(plain, dict) else None
        if type(version) is int and version > FORMAT:
            raise InputError(
                f"{name} has format {version}, and this offdiag reads only up to format {FORMAT}. "
                "Upgrade offdiag."
            )
        if type(version) is not int or version < 1 or "metrics" not in plain:
            raise InputError(
                f"{name} is not a saved report. Make one with `offdiag report FILE -o r.json`, "
                "or with ev.save."
            )
        report = msgspec.convert(plain, Report)
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise damaged(name, error) from None
    plain.pop("tally", None)
    return plain, report


def damaged(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} is not a whole saved report: {str(error)[:200].rstrip('.')}. "
        "Save it again from the predictions."
    )
