"""Settles what the log's ratings and event types mean."""

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.schema.events import EventRules
from sagerec_index.version.arrays import Array
from sagerec_index.version.event_types import meaning_of, plain, weight_of
from sagerec_training.data.reading.report import shortened
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

STARS = r"""coalesce(
    number(rating), try_cast(rating as boolean)::double,
    number(regexp_extract(rating, '^(\d+([.,]\d+)?) ?(stars?|/ ?\d+|out of \d+.*|%)$', 1, 'i')))"""
# The top of each usual scale, and its middle. Flags and shares end at 1; what ends at 3 is likelier a count.
MIDDLES = {1: 0.5, 3: None, 5: 3.0, 7: 4.0, 10: 5.5, 20: 10.0, 100: 50.0}


def settle_rules(log: Table, settings: DataSettings, has_live_events: bool) -> EventRules:
    """Adds the column `stars` where there are ratings."""
    for role, option in (("rating", "min_rating"), ("event", "event_weights"), ("event", "event_meanings")):
        if role not in log.columns and not has_live_events and getattr(settings, option) not in (None, {}):
            raise DataError(
                f"--{option.replace('_', '-')} is set, but there is no {role} column. "
                f"The columns are: {shortened(', '.join(log.headers), 1000)}. Pass --{role}-column."
            )
    rules = EventRules(
        min_rating=_min_rating(log, settings.min_rating) if "rating" in log.columns else settings.min_rating,
        weights=settings.event_weights,
        meanings=settings.event_meanings,
    )
    if "event" in log.columns:
        _explain_types(log, rules)
    return rules


def _explain_types(log: Table, rules: EventRules) -> None:
    names = log.database.column(
        f"select event from {log.view} where event is not null group by all order by count(*) desc, event"
    )
    common = [(shortened(name, 30), weight_of(name, rules), meaning_of(name, rules)) for name in names[:8]]
    listed = ", ".join(
        f"{name} = {weight:g}" + f" ({meaning})" * (meaning != "other") for name, weight, meaning in common
    )
    lines = [f"Event weights: {listed or 'none'}. --event-weights and --event-meanings change them."]
    lines += [
        f"{name!r} has weight 0, but undoes no purchase. If it should, pass --event-meanings {name}=return."
        for name, weight, meaning in common
        if not weight and meaning == "other"
    ]
    found = set(map(plain, names))
    for option, declared in (("weights", rules.weights), ("meanings", rules.meanings)):
        absent = (name for name in declared if plain(name) not in found)
        lines += [f"--event-{option} names {name!r}, but no row has that event type." for name in absent]
    log.report.rules += lines


def _min_rating(log: Table, min_rating: float | None) -> float | None:
    database, from_files = log.database, f"n < {log.size}"
    if not database.count(f"(from {log.view} where {from_files} and rating is not null limit 1)"):
        from_files = "true"  # Live ratings settle the threshold only where the files have none.
    database.run(f"""
        create table ratings as select *, {STARS} as stars from (
            select rating, count(*) filter ("user" not in (from crawlers) and {from_files}) as uses
            from {log.view} where rating is not null group by all)""")
    log.extend("stars", "left join ratings using (rating)")
    if database.count("ratings where stars is null"):
        log.check_readable("rating", "stars", "a number")
    if min_rating is None:
        found = database.arrays("select stars, uses from ratings where stars is not null and uses > 0")
        min_rating = middle_of_scale(found["stars"], found["uses"])
    if min_rating is None:
        log.report.rules.append(
            "The ratings fit no usual scale, so all count as liked. --min-rating sets one."
        )
        return None
    (count,) = database.row(f"select coalesce(sum(uses), 0) from ratings where stars < {min_rating}::double")
    rule = f"Ratings under {min_rating:g} count as seen but not liked: {count:,}. --min-rating changes that."
    log.report.rules.append(rule)
    return min_rating


def middle_of_scale(values: Array, uses: Array) -> float | None:
    """The lowest rating that counts as liked, or None for a constant or a count."""
    if len(np.unique(values)) < 2:
        return None
    # A few stray values, such as a 99 or a -1 for "unknown", don't change the scale.
    bottom, top = np.quantile(values, [0.01, 0.99], weights=uses, method="inverted_cdf")
    if bottom < 0 and top <= -2 * bottom:
        return 0.0
    middle = next((middle for end, middle in MIDDLES.items() if top <= end), None)
    # People mostly rate what they like, while most counts are small.
    if middle is None or (top > 1 and uses[values >= middle].sum() < uses.sum() / 3):
        return None
    return middle
