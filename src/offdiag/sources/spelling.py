"""Which spellings in a file are the same label, and which mean that it is missing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from offdiag.errors import InputError, option
from offdiag.sources.printed import unwrapped
from offdiag.tally.labels import as_number
from offdiag.types import Label
from offdiag.wording import quoted

NEVER_A_LABEL = {"", "nan", "<na>", "#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "\\n"}
MAYBE_A_LABEL = {"na", "n/a", "null"}
WORDS_AMONG_NUMBERS = {"none", "?", "-", "."}

_PRINTED_GAPS = {"nan", "<NA>"}
_LOOKALIKES = str.maketrans("\u00a0\u202f\u2212", "  -", "\0\u200b\ufeff")
_PLAINLY_WHOLE = re.compile(r"[+-]?(0|[1-9]\d*)(\.0*|\.\d+e[+-]\d+)?|true|false", re.IGNORECASE)


def tidied(value: Any) -> str:
    """A cell without its padding, its Unicode composition or the wrapping that Python printed."""
    text = "" if value is None else unicodedata.normalize("NFC", str(value))
    text = unwrapped(text.translate(_LOOKALIKES).strip())
    return text[:-2] if text.endswith(",0") and text[:-2].lstrip("-").isdigit() else text


def read_labels(
    columns: Sequence[Sequence[Any]], ignore_case: bool | None, declared: Collection[str] = ()
) -> list[list[Label | None]]:
    """The label for each distinct cell of each column. The first column is the actual one."""
    if not any(isinstance(value, str) for column in columns for value in column):
        return [list(column) for column in columns]
    cells = [[tidied(value) for value in column] for column in columns]
    missing = _missing([set(column) for column in cells], declared)
    spelled = [[text for text in dict.fromkeys(column) if text not in missing] for column in cells]
    label = _by_number(spelled)
    words = [[text for text in column if text not in label] for column in spelled]
    label |= _by_case(words, ignore_case)
    if any(isinstance(value, str) for value in label.values()):
        label = {text: str(value) for text, value in label.items()}
    return [[label.get(text) for text in column] for column in cells]


def read_labels_in_memory(
    columns: list[list[Any]], ignore_case: bool | None, declared: Collection[str]
) -> list[list[Any]]:
    """Labels stay as they are, but for a NaN that was turned into text, and for case on request."""
    if not ignore_case and all(map(_PRINTED_GAPS.isdisjoint, columns)):
        return columns
    label: dict[Any, Label | None] = {}
    if ignore_case:
        first: dict[str, str] = {}
        texts = (value for column in columns for value in column if isinstance(value, str))
        label = {text: first.setdefault(text.strip().casefold(), text) for text in texts}
    label |= dict.fromkeys(_PRINTED_GAPS.difference(declared))
    return [[label.get(value, value) for value in column] for column in columns]


def read_values(column: Sequence[Any]) -> list[Any]:
    """The distinct cells of a column that groups rows: numbers if all are, else tidy text."""
    labels = read_labels([column], ignore_case=False)[0]
    numbers = [
        as_number(label.replace(",", ".")) if isinstance(label, str) else label for label in labels
    ]
    measured = any(isinstance(number, float) for number in numbers)
    return numbers if measured and numbers.count(None) == labels.count(None) else labels


def _missing(columns: list[set[str]], declared: Collection[str]) -> set[str]:
    """NA is a label, as Namibia is, only among words, and only if every column has it."""
    pool = set().union(*columns)
    doubtful = NEVER_A_LABEL | MAYBE_A_LABEL | WORDS_AMONG_NUMBERS
    numeric = all(as_number(text) is not None for text in pool if text.casefold() not in doubtful)
    everywhere = set.intersection(*columns)
    missing = set()
    for text in pool.difference(declared):
        word = text.casefold()
        if word in MAYBE_A_LABEL:
            is_missing = numeric or text not in everywhere
        else:
            is_missing = word in WORDS_AMONG_NUMBERS and numeric and text not in everywhere
        if is_missing or (word in NEVER_A_LABEL and text != "Nan"):
            missing.add(text)
    return missing


def _by_number(columns: list[list[str]]) -> dict[str, Label]:
    """1, 1.0 and TRUE agree. 007 and 7, or 1.1 and 1.10, differ if one column has both."""
    numbers = {text: as_number(text) for column in columns for text in column}
    if None in numbers.values():  # Among words, true is a word too.
        numbers = {text: n for text, n in numbers.items() if not isinstance(n, bool)}
    truth_values = all(isinstance(number, bool) for number in numbers.values())

    def form(text: str) -> Label:
        number = numbers[text]
        if isinstance(number, int) and _PLAINLY_WHOLE.fullmatch(text):
            return number if truth_values else int(number)
        return number if isinstance(number, float) and repr(number) == text else text

    forms: dict[float, list[dict[Label, None]]] = defaultdict(lambda: [{} for _ in columns])
    for position, column in enumerate(columns):
        for text in column:
            if (number := numbers.get(text)) is not None:
                forms[number][position][form(text)] = None
    label = {}
    for text, number in numbers.items():
        if number is not None:
            distinct = any(len(seen) > 1 for seen in forms[number])
            label[text] = (
                form(text) if distinct else next(f for seen in forms[number] for f in seen)
            )
    return label


def _by_case(columns: list[list[str]], ignore_case: bool | None) -> dict[str, Label]:
    families: dict[str, list[str]] = defaultdict(list)
    for text in dict.fromkeys(text for column in columns for text in column):
        families[text.casefold()].append(text)
    actual = set(columns[0])
    in_actual = {word: sum(text in actual for text in family) for word, family in families.items()}
    cased_letters = any(len(word) == 1 and count > 1 for word, count in in_actual.items())
    label: dict[str, Label] = {}
    for word, family in families.items():
        merge = ignore_case
        if merge is None and len(family) > 1:
            merge = in_actual[word] == 1 and not (len(word) == 1 and cased_letters)
            if not merge and len(word) > 1:
                raise InputError(
                    f"The labels {quoted(family)} differ only in letter case. Pass "
                    f"{option('ignore_case', True)} if they are one class, or "
                    f"{option('match_case', True)} if they are not."
                )
        label |= {text: family[0] if merge else text for text in family}
    return label
