"""Decides whether a new version may replace the live one.

A run is compared with the best since the store's first or last forced version, and not with the last
alone, so that many small losses add up. Lifts are compared as logarithms, whose errors are nearly normal.
"""

from collections.abc import Iterator
from math import exp, hypot, log, sqrt
from statistics import fmean

from sagerec_index.schema.manifest import Contents, DataSummary, Evaluation, Figure
from sagerec_index.store.ledger import Ledger, LiftRecord, Reference, Verdict
from sagerec_index.store.settings import StoreSettings

# The totals, and the counts that say the same of the files alone. The gate watches those, because live
# events would hide a truncated export, and retention and erasure shrink the totals on purpose.
_FROM_FILES = {
    "interactions": "events from files",
    "users": "users from files",
    "items": "items from files",
    "active_items": "items with events from files",
}
_INTERVAL = 1.96  # standard errors on each side of a figure
_CLEARLY = 2.33  # standard errors; chance goes this far once in 100 runs
_RECENT_RUNS = 5


def reference_of(ledger: Ledger) -> Reference:
    """That of the live version or, where the ledger was lost, of the newest one that was found again."""
    record = ledger.live or next((r for r in reversed(ledger.records) if r.status == "kept"), None)
    if record is None:
        return Reference()
    reference = record.gate.reference
    return reference if reference.sizes else Reference(sizes=_sizes(record.data))


def judge(new: Contents, reference: Reference, limits: StoreSettings, force: bool = False) -> Verdict:
    """Before training, `new` has no models, and only its data is judged."""
    reasons = [*_collapses(new.data, reference, limits.max_data_drop)]
    if new.models:
        reasons += _declines(new, reference, limits.max_lift_drop)
    if force:
        return Verdict(result="forced", reasons=reasons, reference=_including(new, Reference()))
    if reasons:
        return Verdict(result="rejected", reasons=reasons)
    return Verdict(reference=_including(new, reference))


def _sizes(data: DataSummary) -> dict[str, int]:
    """A version of format 1 has totals alone, and was trained on files alone."""
    return {name: getattr(data, total) for total, name in _FROM_FILES.items()} | data.counts


def _peak_sizes(reference: Reference) -> dict[str, int]:
    return {_FROM_FILES.get(name, name): peak for name, peak in reference.sizes.items()}


def _collapses(data: DataSummary, reference: Reference, max_drop: float) -> Iterator[str]:
    sizes = _sizes(data)
    for name, peak in _peak_sizes(reference).items():
        size = sizes.get(name, 0)
        if size < (1 - max_drop) * peak - sqrt(peak):  # small counts vary by chance
            yield f"the data has {size:,} {name}, down {1 - size / peak:.0%} from {peak:,}"


def _gated(new: Contents) -> dict[str, Evaluation]:
    return {kind: evaluation for kind, evaluation in new.evaluations.items() if evaluation.gated}


def _holdout(evaluation: Evaluation) -> str:
    return f"{evaluation.split}, top {evaluation.k}"


def _declines(new: Contents, reference: Reference, max_drop: float) -> Iterator[str]:
    evaluations = _gated(new)
    for kind, record in reference.lifts.items():
        peak, evaluation = record.peak, evaluations.get(kind)
        # Losing the evaluation loses nothing where it never showed that the lists were any good.
        if not evaluations and record.holdout and peak.low > 1:
            yield f"the {kind!r} lists can no longer be evaluated, and their lift was {_spell(peak)}"
        elif evaluation and _holdout(evaluation) == record.holdout:
            lift = evaluation.lift
            noise = _CLEARLY * hypot(_error(lift), _error(peak))
            if lift.value * exp(noise) < (1 - max_drop) * peak.value:
                yield f"the {kind!r} lists' lift over popularity fell to {_spell(lift)} from {_spell(peak)}"


def _including(new: Contents, reference: Reference) -> Reference:
    sizes = _peak_sizes(reference)
    sizes |= {name: max(size, sizes.get(name, 0)) for name, size in _sizes(new.data).items()}
    lifts = {kind: record for kind, record in reference.lifts.items() if record.holdout}
    for kind, evaluation in _gated(new).items():
        lifts[kind] = _with_lift(lifts.get(kind), evaluation)
    return Reference(sizes=sizes, lifts=lifts)


def _with_lift(record: LiftRecord | None, evaluation: Evaluation) -> LiftRecord:
    """Figures from another holdout can't be compared, so the record then starts afresh."""
    holdout = _holdout(evaluation)
    earlier = record.recent if record and record.holdout == holdout else []
    recent = [*earlier, evaluation.lift][-_RECENT_RUNS:]
    peak = _mean(recent)
    if record and len(earlier) == _RECENT_RUNS:
        # The bar rises only as far as is sure. Otherwise the luckiest week of a year would set it.
        peak = max(record.peak, _figure(log(peak.low), _error(peak)), key=lambda figure: figure.value)
    return LiftRecord(recent=recent, peak=peak, holdout=holdout)


def _mean(lifts: list[Figure]) -> Figure:
    return _figure(fmean(log(lift.value) for lift in lifts), hypot(*map(_error, lifts)) / len(lifts))


def _figure(logarithm: float, error: float) -> Figure:
    value, width = exp(logarithm), exp(_INTERVAL * error)
    return Figure(value=value, low=value / width, high=value * width)


def _error(lift: Figure) -> float:
    return log(lift.high / lift.low) / (2 * _INTERVAL)


def _spell(lift: Figure) -> str:
    return f"{lift.value:.2f} ({lift.low:.2f} to {lift.high:.2f})"
