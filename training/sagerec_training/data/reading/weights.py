"""Turns ratings, event types and quantities into how much each row says that a person liked an item."""

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.report import shortened
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

UNDOING = (
    "(order|item|product)?(return|refund|cancel|void|chargeback|dislike|thumbsdown)(s|d|ed|led|lation)?"
    "(order|item|product)?"
)
STARS = r"""coalesce(
    number(rating), try_cast(rating as boolean)::double,
    number(regexp_extract(rating, '^(\d+([.,]\d+)?) ?(stars?|/ ?\d+|out of \d+.*|%)$', 1, 'i')))"""
# The top of each usual scale, and its middle. Flags and shares end at 1; what ends at 3 is likelier a count.
MIDDLES = {1: 0.5, 3: None, 5: 3.0, 7: 4.0, 10: 5.5, 20: 10.0, 100: 50.0}


def add_weights(log: Table, settings: DataSettings) -> None:
    """Adds `weight`, and `disliked`, which is null for a row that gives no verdict."""
    for role, option in (("rating", "min_rating"), ("event", "event_weights")):
        if role not in log.columns and getattr(settings, option) not in (None, {}):
            raise DataError(
                f"--{option.replace('_', '-')} is set, but there is no {role} column. "
                f"The columns are: {shortened(', '.join(log.headers), 1000)}. Pass --{role}-column."
            )
    undone = ["false"]
    if "event" in log.columns:
        _weigh_events(log, settings.event_weights)
        undone.append("undoes")
    else:
        log.extend("1::float as weight")
    if "quantity" in log.columns:
        undone.append("number(quantity) < 0")
    if len(undone) > 1:
        log.note("noted", " or ".join(undone), "returns and refunds, which count as seen but not liked")
    low = _low_ratings(log, settings.min_rating) if "rating" in log.columns else "null"
    log.extend(f"if({' or '.join(undone)}, true, {low})::boolean as disliked")


def _weigh_events(log: Table, chosen: dict[str, float]) -> None:
    """Adds `weight` and `undoes`. Types match in any case or spelling."""
    log.database.run(r"create macro plain(name) as regexp_replace(lower(name), '[^\pL\pN]', '', 'g')")
    cases = "".join(f"when plain({literal(name)}) then {weight} " for name, weight in chosen.items())
    log.database.run(f"""
        create table events as
        select *, weight = 0 and regexp_full_match(plain(event), '{UNDOING}') as undoes from (
            select event, count(*) as uses, coalesce(
                case plain(event) {cases} when '' then null end,
                if(regexp_full_match(plain(event), '{UNDOING}'), 0, 1))::float as weight
            from {log.view} where event is not null group by event)""")
    log.extend("coalesce(weight, 1) as weight, undoes", "left join events using (event)")
    common = log.database.rows("select event, weight from events order by uses desc, event limit 8")
    listed = ", ".join(f"{shortened(event, 30)} = {weight:g}" for event, weight in common)
    log.report.rules.append(f"Event weights: {listed or 'none'}. --event-weights changes them.")
    for name in chosen:
        if not log.database.count(f"events where plain(event) = plain({literal(name)})"):
            log.report.rules.append(f"--event-weights names {name!r}, but no row has that event type.")


def _low_ratings(log: Table, min_rating: float | None) -> str:
    """SQL for whether a row's rating is low."""
    database = log.database
    database.run(f"""
        create table ratings as select *, {STARS} as stars
        from (select rating, count(*) as uses from {log.view} where rating is not null group by all)""")
    log.extend("stars", "left join ratings using (rating)")
    if database.count("ratings where stars is null"):
        log.check_readable("rating", "stars", "a number")
    if min_rating is None:
        found = database.arrays("select stars, uses from ratings where stars is not null")
        min_rating = middle_of_scale(found["stars"], found["uses"])
    if min_rating is None:
        log.report.rules.append(
            "The ratings fit no usual scale, so all count as liked. --min-rating sets one."
        )
        return "null"
    low = f"stars < {min_rating}::double"
    (count,) = database.row(f"select coalesce(sum(uses), 0) from ratings where {low}")
    rule = f"Ratings under {min_rating:g} count as seen but not liked: {count:,}. --min-rating changes that."
    log.report.rules.append(rule)
    return low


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
