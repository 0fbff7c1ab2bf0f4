"""The parts of the report that are about deciding: a chosen threshold, and costs."""

from offdiag.views import cells
from offdiag.views.cells import Names, Summary, with_interval
from offdiag.views.document import Block, Bullets, Heading, Paragraph, Table, Text, quiet, strong
from offdiag.wording import amount, figure, percent


def choice_sentence(summary: Summary) -> Text:
    choice, name = summary["choice"], Names(summary)(summary["positive"])
    low, high = choice["near_best"]
    scale = f" (a probability of {choice['probability']:.3g})" if "probability" in choice else ""
    others = f" Thresholds from {low!r} to {high!r} do about as well." if low < high else ""
    return [
        strong(f"Predict {name} when the score is at least {choice['shortest']!r}"),
        f"{scale}. That gives {choice['goal']}.{others}",
    ]


def choice_blocks(summary: Summary, names: Names) -> list[Block]:
    if "choice" not in summary:
        return []
    choice, held_out = summary["choice"], summary["held_out"]
    if not held_out:
        note = "There are too few rows to try the choice on others, so these results flatter it."
        return [Paragraph(choice_sentence(summary)), Paragraph(note)]
    sides = [_of_the_positive(side, summary["positive"]) for side in (summary, held_out)]
    shown = dict.fromkeys(
        [choice["objective"], *choice["limits"], "recall", "precision", "specificity"]
    )

    def table(intervals: bool) -> Table:
        rows = [
            [cells.title(name), *(with_interval(side.get(name), intervals) for side in sides)]
            for name in shown
        ]
        if not intervals:
            return Table(["", "chose", "held out"], rows)
        header = ["", "on the rows that chose", "on held-out rows"]
        return Table(header, rows, left=3, narrower=lambda: [table(False)])

    note = (
        "Expect the second column on new data. There, each fifth of the rows got the threshold "
        "that the other four chose."
    )
    return [Paragraph(choice_sentence(summary)), table(True), Paragraph(quiet(note))]


def _of_the_positive(measured: Summary, positive: object) -> Summary:
    own = next(each for each in measured["classes"] if each["label"] == positive)
    return {**measured["metrics"], **own["metrics"]}


def cost_sentence(summary: Summary) -> str:
    costs, names, paid = summary["costs"], Names(summary), summary["metrics"]["cost"]["value"]
    always = {each["predicted"]: figure(each["cost"]) for each in costs["always"]}
    text = f"The cost is {figure(paid)} a row. "
    if len(always) == 2 and summary["positive"] is not None:
        everything, nothing = always.pop(summary["positive"]), always.popitem()[1]
        text += f"Flagging nothing would cost {nothing}, and flagging everything {everything}."
    else:
        best = min(costs["always"], key=lambda each: each["cost"])["predicted"]
        text += f"The best without a model, always {names(best)}, would cost {always[best]}."
    if (least := costs.get("minimum_expected")) is not None and "choice" not in summary:
        saving = f"which saves {figure(paid - least)}" if least < paid else "which saves nothing"
        text += (
            f" Deciding each row by its lowest expected cost would cost {figure(least)}, {saving}."
        )
    return text


def cost_blocks(summary: Summary, names: Names) -> list[Block]:
    if "costs" not in summary:
        return []
    items = [
        f"{names(each['actual'])} taken for {names(each['predicted'])}: "
        f"{cells.how_often(summary, each['count'])}, costing {amount(each['cost'])} "
        f"({percent(each['share'], 0)} of the errors' cost)"
        for each in summary["costs"]["confusions"][:5]
    ]
    return [
        Heading("Costs"),
        Paragraph(cost_sentence(summary)),
        *([Bullets(items)] if items else []),
    ]
