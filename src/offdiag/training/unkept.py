"""Refusals for what an accumulator did not keep. Their way out is `keep`, not other input."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from offdiag.analysis.evidence import Evidence
from offdiag.errors import InputError, option
from offdiag.tally.rows import Rows
from offdiag.training.batches import Keep

Method = TypeVar("Method", bound=Callable[..., Any])


class Kept(Evidence):
    """What an accumulator kept."""

    def each_row(self, purpose: str) -> Rows:
        if self.rows is None:
            raise _unkept(purpose, "rows")
        return super().each_row(purpose)


def naming_keep(method: Method, keep: Keep = "scores") -> Method:
    """An evaluation's method, which asks for `keep` where it would ask for scores or rows."""

    @wraps(method)
    def reworded(ev: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return method(ev, *arguments, **options)
        except InputError as error:
            purpose, _, need = str(error).partition(" needs ")
            if "only their tally" in need:
                raise _unkept(purpose, "rows") from None
            if option("probabilities") in need and not (ev._evidence.rows or ev._evidence.kind):
                raise _unkept(purpose, keep) from None
            raise

    return cast(Method, reworded)


def _unkept(purpose: str, keep: Keep) -> InputError:
    return InputError(
        f"{purpose} needs the {keep}, which were not kept. Pass {option('keep', keep)} to the "
        "Accumulator, evaluate_model or the callback."
    )
