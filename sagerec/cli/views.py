"""How answers, figures and versions look in a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from sagerec.cli.terminal import say, show_table

if TYPE_CHECKING:
    from sagerec_index.schema.answers import Answer, Evidence
    from sagerec_index.schema.manifest import Evaluation, Figure
    from sagerec_index.store.ledger import VersionRecord

_KINDS = {
    "items": "Similar items",
    "users": "Items for a person",
    "histories": "Items for a history",
    "repeats": "Items for a person, repeats included",
    "baskets": "Items for a cart",
}
_VERDICTS = {"wins": "clearly beats", "ties": "ties with", "loses": "clearly loses to"}
_SIGNALS_NAMED, _LEAST_LOSS = 3, 0.01
_FIGURE_NAMES = {"ndcg": "NDCG", "mrr": "MRR"}
_FIGURES_ABREAST = 4


def show_answer(answer: "Answer", first_rank: int) -> None:
    if answer.ignored:
        say(f"Ignored, because unknown or hidden: {', '.join(answer.ignored)}", aside=True)
    if not answer.items:
        say("No item fits.")
        return
    header = ["#", "id", "title", "genres", "score"] + ["why"] * bool(answer.items[0].explanation)
    rows = [
        [str(rank), item.id, item.title, ", ".join(item.genres), f"{item.score:.3f}"]
        + ([_reasons(item.explanation)] if item.explanation else [])
        for rank, item in enumerate(answer.items, first_rank)
    ]
    show_table(header, rows, numeric=("#", "score"))


def show_evaluations(evaluations: Mapping[str, "Evaluation"], figures: int | None = None) -> None:
    """Shows all the figures, or the first few."""
    for kind, evaluation in evaluations.items():
        say(
            "",
            f"{_KINDS[kind.split()[-1]]}: top {evaluation.k}, for {evaluation.people:,} people",
            style="bold",
        )
        say(f"Scored on {evaluation.split}. Each ± is half of a 95% interval.")
        names = list(next(iter(evaluation.methods.values())))[:figures]
        for start in range(0, len(names), _FIGURES_ABREAST):
            say("")
            _show_figures(evaluation, names[start : start + _FIGURES_ABREAST])
        say("", f"Lift over popularity: {_interval(evaluation.lift, 2)}", *_conclusions(evaluation))


def show_versions(records: Sequence["VersionRecord"]) -> None:
    header = ["version", "status", "models", "interactions", "items", "hit rate", "lift"]
    show_table(header, map(_version_row, records), numeric=header[3:])
    for record in records:
        say(*(f"{record.name} was {record.gate.result}: {reason}" for reason in record.gate.reasons))


def _show_figures(evaluation: "Evaluation", names: Sequence[str]) -> None:
    header = [_FIGURE_NAMES.get(name, name.replace("_", " ")) for name in names]
    rows = [
        [method, *(_interval(figures[name]) if name in figures else "" for name in names)]
        for method, figures in evaluation.methods.items()
    ]
    show_table(["method", *header], rows, numeric=header)


def _conclusions(evaluation: "Evaluation") -> Iterator[str]:
    groups = {v: [method for method, own in evaluation.verdicts.items() if own == v] for v in _VERDICTS}
    if clauses := [
        f"{_VERDICTS[verdict]} {_listed(methods)}" for verdict, methods in groups.items() if methods
    ]:
        yield f"By NDCG, sagerec {'; it '.join(clauses)}."
    losses = [f"{name} ({loss:.0%})" for name, loss in evaluation.signals.items() if loss >= _LEAST_LOSS]
    if losses:
        named = _listed(losses[:_SIGNALS_NAMED])
        yield f"The signals that count most, with the NDCG lost without each: {named}."


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _version_row(record: "VersionRecord") -> list[str]:
    models = ", ".join(model.name for model in record.models.values() if model.task)
    row = [record.name, record.status, models, f"{record.data.interactions:,}", f"{record.data.items:,}"]
    if evaluation := record.evaluations.get("items"):
        figures = next(iter(evaluation.methods.values()))
        row += [f"{figures['hit_rate'].value:.3f}", f"{evaluation.lift.value:.2f}"]
    return row


def _interval(figure: "Figure", decimals: int = 3) -> str:
    return f"{figure.value:.{decimals}f} ±{(figure.high - figure.low) / 2:.{decimals}f}"


def _reasons(evidence: "Evidence") -> str:
    reasons = [
        evidence.seed and f"like {evidence.seed.title or evidence.seed.id}",
        evidence.same_series and "same series",
        evidence.trending and "trending",
        evidence.bought_before and "bought before",
        evidence.bought_together and "bought together",
        evidence.taken_together and f"{evidence.taken_together:,}+ took both",
        ", ".join(evidence.shared_genres + evidence.shared_tags),
        evidence.taken_by and f"{evidence.taken_by:,}+ took it",
    ]
    return "; ".join(str(reason) for reason in reasons if reason)
