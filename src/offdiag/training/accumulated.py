"""The evaluation of what an accumulator has seen."""

from typing import TYPE_CHECKING, Any, Literal

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.mistakes import mistakes
from offdiag.api.evaluation import Evaluation, as_names
from offdiag.core.labels import classes_among, evident_positive, find_label
from offdiag.errors import InputError, option
from offdiag.report.build import Plain
from offdiag.training.batches import Settings
from offdiag.training.seen import Seen
from offdiag.validate.classes import attach_names
from offdiag.validate.labels import check_case
from offdiag.validate.side_columns import has_repeats

if TYPE_CHECKING:
    from offdiag.api.row_list import RowList


class Kept(Dataset):
    """What an accumulator kept."""

    def lacks(
        self, purpose: str, need: str, part: Literal["scores", "rows"] = "scores"
    ) -> InputError:
        if self.rows is not None or (part == "scores" and self.kind):
            return super().lacks(purpose, need, part)
        return InputError(
            f"{purpose} needs the {part}, which were not kept. Pass {option('keep', part)} to the "
            "Accumulator, evaluate_model or the callback."
        )


class Accumulated(Evaluation):
    """An evaluation that also has `loss`: the mean of what the batches were given, or None."""

    def __init__(self, seen: Seen, settings: Settings, loss: float | None, level: float) -> None:
        tally, options = seen.tally, settings.options
        if tally is None:
            why = (
                f"all were left out by {option('ignore')}" if seen.offered else "call update first"
            )
            raise InputError(f"There are no rows to evaluate: {why}.")
        rows = seen.rows if settings.keep == "rows" else None
        if rows is not None and rows.ids is not None and has_repeats(rows.ids):
            raise InputError(
                "An id came in more than one batch. Give each row its own, and call reset() "
                "after each epoch."
            )
        classes = classes_among(tally.labels)
        if options.classes is None:  # The two spellings may have come in different batches.
            check_case(classes)
        names = attach_names(options.names, classes, options.classes is not None)
        positive = seen.positive
        if options.positive is not None:
            positive = classes[find_label(options.positive, classes, names)]
        elif positive is None and tally.label_sets is None:
            positive = evident_positive(classes)
        super().__init__(
            Kept(
                rows or tally,
                names,
                positive,
                seen.threshold,
                level=level,
                provenance=seen.provenance,
            )
        )
        self.loss = loss
        self._worst = seen.rows if settings.keep != "rows" else None

    def errors(
        self,
        actual: object = None,
        predicted: object = None,
        *,
        show: Any = None,
        limit: int | None = None,
    ) -> "RowList":
        """The misclassified rows among those that were kept, the most confident first."""
        from offdiag.api.row_list import RowList

        if self._dataset.rows is not None:
            return super().errors(actual, predicted, show=show, limit=limit)
        if self._worst is None:
            raise InputError(
                f"The accumulator kept no rows. Make it with {option('worst', 100)} for the most "
                f"confident mistakes, or with {option('keep', 'rows')} for all."
            )
        kept = mistakes(self._dataset.of(self._worst), actual, predicted)
        return RowList(kept, "kept mistake", as_names(show), limit)

    def _summarize(self) -> Plain:
        return super()._summarize() | ({} if self.loss is None else {"loss": self.loss})
