"""The groups of options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import Any


def share(text: str) -> float:
    """A number, which may be typed as a percentage."""
    return float(f"{text[:-1]}e-2") if text.endswith("%") else float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "columns",
        "By name or by position from 1; separate several with commas. Usual names are found "
        "without these.",
    ).add_argument
    for flag, about in {
        "actual": "the true labels",
        "predicted": "the predicted labels",
        "probabilities": "of the positive class, or one column for each class",
        "logits": "raw outputs, before softmax or sigmoid",
        "scores": "numbers that only rank",
        "confidence": "the probability of the predicted class",
        "weights": "how much each row matters",
        "id": "what identifies a row",
        "cluster": "what rows share, such as a patient or a site",
    }.items():
        add(
            f"--{flag}",
            *["--ids"] * (flag == "id"),
            metavar="COL",
            help=about,
            dest="ids" if flag == "id" else flag,
        )
    add("--no-scores", action="store_true", help="report on the labels alone")
    add = parser.add_argument_group("reading").add_argument
    add("--truth", metavar="FILE", help="a second file with the true labels")
    add("--ignore", metavar="LABELS", help="leave out the rows with these true labels")
    add("--missing", choices=["drop", "wrong"], help="what to do about missing values")
    add("--multilabel", action=BooleanOptionalAction, help="each row has a set of labels")
    add(
        "--weights-are",
        choices=["sampling", "counts"],
        default="sampling",
        help="default: sampling",
    )
    add("--header", action=BooleanOptionalAction, help="whether the file starts with column names")
    add("--ignore-case", action="store_true", help="Cat and cat are one class")
    add("--match-case", action="store_true", help="Cat and cat are two classes")
    file_options(add)


def file_options(add: Callable[..., Any]) -> None:
    add("--sheet", help="the sheet of a workbook, by name or position")
    add("--encoding", help="if it is not UTF-8, UTF-16 or Windows-1252")


def judging(parser: ArgumentParser, threshold: bool = True) -> None:
    add = parser.add_argument_group("judging").add_argument
    add("--positive", metavar="LABEL", help="the positive class")
    add("--classes", metavar="LABELS", help="the classes, in order")
    add("--names", metavar="FILE|NAMES", help="the classes' names")
    if threshold:
        add(
            "--threshold",
            type=share,
            metavar="T",
            help="predict the positive class where score >= T",
        )
    add("--cost", "--costs", dest="costs", metavar="fp=1,fn=10|FILE", help="what the errors cost")
    add(
        "--prevalence",
        metavar="SHARE",
        help="the positive class's share in use, or LABEL=SHARE,...",
    )
    add(
        "--metric",
        "--metrics",
        dest="metrics",
        action="append",
        metavar="NAME",
        help="add a metric, or all; may be repeated",
    )
    add("--level", type=share, help="of the intervals (default: 0.95)")


def segments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("segments").add_argument
    add("--by", metavar="COL", action="append", help="break the result down by these columns")
    add("--bins", metavar="N|EDGES", help="how to cut a numeric column; 0 keeps its values")


def output(parser: ArgumentParser, page: bool = True) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        choices=["text", "json", "markdown", "csv"],
        help="of standard output (default: text)",
    )
    kinds = ".html, .json, .md, .csv, .png, .svg or .pdf" if page else ".json, .md or .csv"
    add("-o", "--output", action="append", metavar="FILE", help=f"write {kinds}; may be repeated")


def page(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("page and pictures").add_argument
    add("--show", metavar="COL", help="put these columns of the mistakes in the page")
    add(
        "--images", metavar="COL|FILE", help="a column of image paths, or an .npy or .npz of images"
    )
    add("--examples", type=int, metavar="N", help="how many rows of each cell it holds; may be 0")
    add("--title", help="of the page")
    add("--plot", metavar="NAME", help="which plot a picture shows (default: matrix)")


def files(
    parser: ArgumentParser, about: str = "CSV, Parquet, JSON, xlsx, .npy, ...; - is standard input"
) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help=about)
