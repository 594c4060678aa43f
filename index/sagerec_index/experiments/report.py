"""Says what an experiment's counts show."""

from sagerec_index.experiments.sequential_test import difference_interval, is_imbalanced, verdict_of
from sagerec_index.schema.experiments import Experiment, ExperimentRecord, ExperimentReport, Outcomes


def report_of(record: ExperimentRecord, outcomes: Outcomes) -> ExperimentReport:
    a, b = outcomes.a, outcomes.b
    interval = difference_interval(a, b)
    return ExperimentReport(
        **{name: getattr(record, name) for name in Experiment.model_fields},
        arms={"a": a, "b": b},
        difference=b.rate - a.rate if a.people and b.people else None,
        interval=interval,
        verdict=verdict_of(interval),
        summary=_summary(interval),
        warnings=_warnings(record, outcomes),
    )


def _summary(interval: tuple[float, float] | None) -> str:
    if interval is None:
        return "There are too few people or conversions to compare the arms."
    low, high = (100 * bound for bound in interval)
    if (verdict := verdict_of(interval)) == "undecided":
        return (
            "Neither arm is clearly better. Arm b's conversion rate may be up to "
            f"{-low:.2f} percentage points lower than arm a's, or up to {high:.2f} higher."
        )
    least, most = sorted((abs(low), abs(high)))
    gain = f"{least:.2f} to {most:.2f} percentage points"
    return f"Arm {verdict} is better. Its conversion rate is higher by {gain}."


def _warnings(record: ExperimentRecord, outcomes: Outcomes) -> list[str]:
    a, b, warnings = outcomes.a, outcomes.b, []
    if not a.people + b.people:
        warnings.append("Nobody is enrolled. Only a query with `user_id` or `visitor_id` counts.")
    elif not a.converted + b.converted:
        seen = (
            f" The events have these types: {', '.join(outcomes.event_types)}."
            if outcomes.event_types
            else ""
        )
        warnings.append(f"Nobody has converted. Check that events carry the same ids as queries.{seen}")
    if is_imbalanced(a, b, record.share):
        warnings.append(
            f"Arm b has {b.people / (a.people + b.people):.1%} of the people, and should have "
            f"{record.share:.1%}. Queries may be failing in one arm, so don't trust the verdict."
        )
    if record.is_full:
        warnings.append(
            "The experiment has reached `experiment_people`, so new people are no longer counted."
        )
    return warnings
