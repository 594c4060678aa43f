"""Decides whether a new version may replace the live one.

A run is compared with the best since the store's first or last forced version, and not with the last
alone, so that many small losses add up. Lifts are compared as logarithms, whose errors are nearly normal.
"""

from collections.abc import Iterator
from math import exp, hypot, log, sqrt
from statistics import fmean

from sagerec_index.schema.manifest import Contents, DataSummary, Evaluation, Figure
from sagerec_index.store.ledger import LiftRecord, Reference, Verdict
from sagerec_index.store.settings import StoreSettings

_SIZES = {
    "interactions": "interactions",
    "users": "users",
    "items": "items",
    "active_items": "items with interactions",
}
_INTERVAL = 1.96  # standard errors on each side of a figure
_CLEARLY = 2.33  # standard errors; chance goes this far once in 100 runs
_RECENT_RUNS = 5


def judge(new: Contents, reference: Reference, limits: StoreSettings, force: bool = False) -> Verdict:
    reasons = [*_collapses(new.data, reference, limits.max_data_drop)]
    for kind, record in reference.lifts.items() if new.models else ():
        reasons += _decline(kind, new.evaluations.get(kind), record.peak, limits.max_lift_drop)
    if force:
        return Verdict(result="forced", reasons=reasons, reference=_including(new, Reference()))
    if reasons:
        return Verdict(result="rejected", reasons=reasons)
    return Verdict(reference=_including(new, reference))


def _collapses(data: DataSummary, reference: Reference, max_drop: float) -> Iterator[str]:
    for name, peak in reference.sizes.items():
        size = getattr(data, name)
        if size < (1 - max_drop) * peak - sqrt(peak):  # small counts vary by chance
            yield f"the data has {size:,} {_SIZES[name]}, down {1 - size / peak:.0%} from {peak:,}"


def _decline(kind: str, evaluation: Evaluation | None, peak: Figure, max_drop: float) -> Iterator[str]:
    if evaluation is None:
        # Losing the evaluation loses nothing where it never showed that the model was any good.
        if peak.low > 1:
            yield f"the lists for {kind} can no longer be evaluated, and their lift was {_spell(peak)}"
        return
    lift = evaluation.lift
    noise = _CLEARLY * hypot(_error(lift), _error(peak))
    if lift.value * exp(noise) < (1 - max_drop) * peak.value:
        yield f"the lift over popularity for {kind} fell to {_spell(lift)} from {_spell(peak)}"


def _including(new: Contents, reference: Reference) -> Reference:
    sizes = {name: max(getattr(new.data, name), reference.sizes.get(name, 0)) for name in _SIZES}
    lifts = dict(reference.lifts)
    for kind, evaluation in new.evaluations.items():
        if evaluation.gated:
            lifts[kind] = _with_lift(lifts.get(kind), evaluation.lift)
    return Reference(sizes=sizes, lifts=lifts)


def _with_lift(record: LiftRecord | None, lift: Figure) -> LiftRecord:
    recent = [*(record.recent if record else []), lift][-_RECENT_RUNS:]
    mean = _mean(recent)
    if record is None or len(record.recent) < _RECENT_RUNS:
        return LiftRecord(recent=recent, peak=mean)
    # The bar rises only as far as is sure. Otherwise the luckiest week of a year would set it.
    sure = _figure(log(mean.low), _error(mean))
    return LiftRecord(recent=recent, peak=max(record.peak, sure, key=lambda figure: figure.value))


def _mean(lifts: list[Figure]) -> Figure:
    return _figure(fmean(log(lift.value) for lift in lifts), hypot(*map(_error, lifts)) / len(lifts))


def _figure(logarithm: float, error: float) -> Figure:
    value, width = exp(logarithm), exp(_INTERVAL * error)
    return Figure(value=value, low=value / width, high=value * width)


def _error(lift: Figure) -> float:
    return log(lift.high / lift.low) / (2 * _INTERVAL)


def _spell(lift: Figure) -> str:
    return f"{lift.value:.2f} ({lift.low:.2f} to {lift.high:.2f})"
