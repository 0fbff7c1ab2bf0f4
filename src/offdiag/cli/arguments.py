"""The commands and their options. It imports nothing heavy, so that --help is instant."""

import re
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from offdiag import __version__
from offdiag.cli import options
from offdiag.errors import InputError
from offdiag.wording import suggestion


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        unknown = re.search(r"unrecognized arguments: (--\S+)", message)
        near = suggestion(unknown[1], self._option_string_actions) if unknown else ""
        raise InputError(f"{message[0].upper()}{message[1:]}.{near} See `{self.prog} --help`.")


def _report(parser: Parser) -> None:
    options.files(
        parser,
        "predictions (CSV, Parquet, JSON, xlsx, .npy, ...; - is standard input) or saved results",
    )
    for group in (options.columns, options.judging, options.segments, options.output, options.page):
        group(parser)


def _matrix(parser: Parser) -> None:
    parser.add_argument(
        "counts", metavar="FILE|COUNTS", help='a saved matrix, or rows such as "3 2; 1 4"'
    )
    parser.add_argument("--rows", choices=["actual", "predicted"], help="which class the rows are")
    options.file_options(parser.add_argument)
    options.judging(parser, threshold=False)
    options.output(parser)


def _errors(parser: Parser) -> None:
    options.files(parser)
    add = parser.add_argument
    add("--of", metavar="LABEL", help="only rows of this actual class")
    add("--as", dest="taken_for", metavar="LABEL", help="only rows predicted as this class")
    add("--label-errors", action="store_true", help="rank the rows whose label is probably wrong")
    add("--show", metavar="COL", help="the other columns to show (default: all)")
    add(
        "--limit",
        type=options.count,
        metavar="N",
        help="how many rows (default: 20 as text, else all)",
    )
    options.columns(parser)
    options.judging(parser)
    options.output(parser, page=False)


def _threshold(parser: Parser) -> None:
    options.files(parser)
    add = parser.add_argument
    add("--maximize", metavar="METRIC", help="such as f1 or mcc")
    add(
        "--require", action="append", metavar="LIMIT", help='such as "recall>=0.9" or "alerts<=100"'
    )
    add(
        "--confident",
        action="store_true",
        help="a limit on misses or false positives must hold on new data",
    )
    options.columns(parser)
    options.judging(parser, threshold=False)
    for group in (options.segments, options.output, options.page):
        group(parser)


def _compare(parser: Parser) -> None:
    options.files(
        parser, "the old model's predictions, then the new one's; or one file with --versus"
    )
    parser.add_argument(
        "--versus", action="append", metavar="COL", help="another model's column; may be repeated"
    )
    for group in (options.columns, options.judging, options.output, options.page):
        group(parser)


def _check(parser: Parser) -> None:
    add = parser.add_argument
    add("files", nargs=1, metavar="FILE", help="predictions, a quoted glob, or a saved result")
    add(
        "conditions",
        nargs="*",
        metavar="CONDITION",
        help='such as "recall[fraud]>=0.9" or "worst_recall>80%%"',
    )
    add(
        "--confident", action="store_true", help="the whole interval must pass; exit 3 if undecided"
    )
    add("--against", metavar="OLD", help="also fail if clearly worse than this earlier result")
    add("--margin", type=options.share, help="instead, fail on any fall larger than this; may be 0")
    options.columns(parser)
    options.judging(parser)
    options.segments(parser)
    options.output(parser, page=False)


def _history(parser: Parser) -> None:
    parser.add_argument(
        "log", metavar="LOG", help="of Keras, Lightning, Hugging Face, Ultralytics or TensorBoard"
    )
    options.output(parser)


def _metrics(parser: Parser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these metrics")
    options.output(parser, page=False)


class Command(NamedTuple):
    about: str
    example: str
    declare: Callable[[Parser], None]


COMMANDS = {
    "report": Command(
        "how good a classifier is, and where it goes wrong",
        "predictions.csv -o report.html",
        _report,
    ),
    "matrix": Command(
        "the same report, from counts that you already have",
        '"3 2; 1 4" --rows actual --classes yes,no',
        _matrix,
    ),
    "errors": Command(
        "the misclassified rows, the most confident first", "predictions.csv --of 7 --as 2", _errors
    ),
    "threshold": Command(
        "choose a threshold from costs, a metric or a limit",
        "scores.csv --cost fp=1,fn=10",
        _threshold,
    ),
    "compare": Command("whether a new model is really better", "old.csv new.csv", _compare),
    "check": Command(
        "pass or fail on conditions, for CI", 'predictions.csv "recall[fraud]>=0.9"', _check
    ),
    "history": Command("diagnose a training log", "metrics.csv -o curves.png", _history),
    "metrics": Command("what each metric means", "mcc", _metrics),
}


def overview() -> str:
    lines = [f"  {name:<10} {command.about}" for name, command in COMMANDS.items()]
    return "\n".join(
        [
            "Where your classifier goes wrong, how sure that is, and what to do about it.",
            "\nusage: offdiag COMMAND ...\n",
            *lines,
            "\nStart with `offdiag report predictions.csv`; `offdiag COMMAND --help` tells more.",
            "Exit status: 0 done or passed, 1 a check failed, 2 bad input, 3 undecided.",
        ]
    )


def parse(arguments: Sequence[str]) -> tuple[str, Namespace]:
    name, *rest = arguments or ["--help"]
    if name in ("-h", "--help", "help", "--version"):
        print(f"offdiag {__version__}" if name == "--version" else overview(), flush=True)
        sys.exit(0 if arguments else 2)
    if name not in COMMANDS:
        near = suggestion(name, COMMANDS) or f" For a file, run `offdiag report {name}`."
        raise InputError(f"There is no command {name!r}.{near} See `offdiag --help`.")
    command = COMMANDS[name]
    about = command.about[0].upper() + command.about[1:]
    parser = Parser(
        prog=f"offdiag {name}",
        description=f"{about}.\n\nexample: offdiag {name} {command.example}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.declare(parser)
    places = [
        str(action.metavar) + "..." * (action.nargs in ("+", "*"))
        for action in parser._get_positional_actions()
    ]
    parser.usage = f"%(prog)s {' '.join(places)} [options]"
    # Otherwise a value such as -1,1 would be taken for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    return name, parser.parse_intermixed_args(rest)
