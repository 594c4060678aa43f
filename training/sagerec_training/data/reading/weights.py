"""Settles what the log's ratings, quantities, weights and event types mean."""

import re
from collections.abc import Sequence

from sagerec_index.schema.events import EventRules
from sagerec_index.version.event_types import meaning_of, plain, weight_of
from sagerec_training.data.reading import names
from sagerec_training.data.reading.columns import is_named
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.numbers import FLAGS, read_numbers
from sagerec_training.data.reading.ratings import drop_constant_ratings, settle_ratings
from sagerec_training.data.reading.report import shortened
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

NUMBERS = {"rating": "stars", "quantity": "units", "weight": "amount"}
"""For each role, the column that holds it as a number."""
MAX_PLAIN_WEIGHT = 100
_STARS = re.compile(r"(?i)(\d+(?:[.,]\d+)?) ?(?:stars?|/ ?\d+|out of \d+.*)")


def add_numbers(log: Table) -> None:
    """Adds the columns of `NUMBERS`. A row whose quantity or weight is unreadable is left out."""
    for role, column in NUMBERS.items():
        if role not in log.columns:
            continue
        tally = log.tally(role)
        if not log.database.count(
            f"{tally} where finite(try_cast(id as double)) is null and not is_blank(id)"
        ):
            log.extend(f"finite(try_cast({role} as double)) as {column}")
            continue
        texts = log.database.column(f"select id from {tally} where id is not null")
        log.database.load(column, {role: "varchar", column: "double"}, _values(texts, role).items())
        log.extend(f"{column}.{column}", f"left join {column} using ({role})")
        log.check_readable(role, column, "a number", keep=role == "rating")
    if "rating" in log.columns and len(log.bounds) > 1:
        drop_constant_ratings(log)
    if "weight" in log.columns and not log.is_exact:
        _scale_amounts(log)


def _values(texts: Sequence[str], role: str) -> dict[str, float | None]:
    bare = {text: found[1] if (found := _STARS.fullmatch(text)) else text for text in texts}
    numbers = read_numbers(bare.values())
    values = {text: numbers[bare[text]] for text in texts}
    if role != "quantity":
        for text in (text for text in texts if values[text] is None):
            values[text] = FLAGS.get(text.lower(), text.count("★") or None)
    return values


def _scale_amounts(log: Table) -> None:
    """Ten times the plays is not ten times the liking."""
    name = log.columns["weight"]
    (top,) = log.database.row(f"select max(amount) from {log.view}")
    is_amount = is_named(name, names.AMOUNT) or (top or 0) > MAX_PLAIN_WEIGHT
    weight = "log2(1 + greatest(amount, 0))" if is_amount else "greatest(amount, 0)"
    log.view = f"(select * replace (if(amount is null, null, {weight}) as amount) from {log.view})"
    how = "is log2(1 + its amount)" if is_amount else "is its value"
    log.report.add_rule(
        f'A row\'s weight {how} in {name!r}, and 0 is seen but not liked. --weight-column "" turns that off.'
    )


def settle_rules(log: Table, settings: DataSettings, has_live_events: bool) -> EventRules:
    for role, option in (("rating", "min_rating"), ("event", "event_weights"), ("event", "event_meanings")):
        if role not in log.columns and not has_live_events and getattr(settings, option) not in (None, {}):
            flag = f"--{option.replace('_', '-')}"
            if role == "rating":
                columns = log.roles.listed(log.headers)
                raise ReadingError(
                    f"{flag} is set, but there is no rating column. The columns are: {columns}. "
                    "Pass --rating-column."
                )
            log.report.add_rule(
                f"There is no event column, so {flag} applies to live events alone. "
                "If there is one, pass --event-column."
            )
    min_rating, unrated = settings.min_rating, settings.unrated or ()
    if "rating" in log.columns:
        min_rating, unrated = settle_ratings(log, settings)
    rules = EventRules(
        min_rating=min_rating,
        unrated=unrated,
        weights=settings.event_weights,
        meanings=settings.event_meanings,
    )
    if "event" in log.columns:
        _explain_types(log, rules)
    return rules


def _explain_types(log: Table, rules: EventRules) -> None:
    types = log.database.column(
        f"select id from {log.tally('event')} where id is not null order by rows desc, id"
    )
    common = [(shortened(name, 30), weight_of(name, rules), meaning_of(name, rules)) for name in types[:8]]
    listed = ", ".join(
        f"{name} = {weight:g}" + f" ({meaning})" * (meaning != "other") for name, weight, meaning in common
    )
    listed += f" and {len(types) - len(common):,} more" * (len(types) > len(common))
    lines = [f"Event weights: {listed or 'none'}. --event-weights and --event-meanings change them."]
    lines += [
        f"{name!r} has weight 0, but undoes no purchase. If it should, pass --event-meanings {name}=return."
        for name, weight, meaning in common
        if not weight and meaning == "other"
    ]
    found = set(map(plain, types))
    for option, declared in (("weights", rules.weights), ("meanings", rules.meanings)):
        absent = (name for name in declared if plain(name) not in found)
        lines += [f"--event-{option} names {name!r}, but no row has that event type." for name in absent]
    log.report.rules += lines
