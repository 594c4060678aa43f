"""Settles what the log's ratings, quantities, weights and event types mean."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sagerec_index.schema.events import EventRules
from sagerec_index.version.arrays import Array
from sagerec_index.version.event_types import meaning_of, plain, weight_of
from sagerec_training.data.reading import names
from sagerec_training.data.reading.columns import is_named
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.numbers import FLAGS, read_numbers
from sagerec_training.data.reading.report import shortened
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

NUMBERS = {"rating": "stars", "quantity": "units", "weight": "amount"}
"""For each role, the column that holds it as a number."""
# The top of each usual scale, and its middle. Flags and shares end at 1; what ends at 3 is likelier a count.
MIDDLES = {1: 0.5, 3: None, 5: 3.0, 7: 4.0, 10: 5.5, 20: 10.0, 100: 50.0}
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
        _drop_constant_ratings(log)
    if "weight" in log.columns and not log.is_exact:
        _scale_amounts(log)


def _values(texts: Sequence[str], role: str) -> dict[str, float | None]:
    bare = {text: found[1] if (found := _STARS.fullmatch(text)) else text for text in texts}
    numbers = read_numbers(bare.values())
    words: Callable[[str], float | None] = lambda text: FLAGS.get(text.lower(), text.count("★") or None)  # noqa: E731
    return {
        text: words(text) if numbers[bare[text]] is None and role != "quantity" else numbers[bare[text]]
        for text in texts
    }


def _drop_constant_ratings(log: Table) -> None:
    """A file of views may say 1 in every row, beside another with real ratings."""
    files = log.database.rows(
        f"select source, min(stars), max(stars), count(stars) from {log.view} where stars is not null group by all"
    )
    constant = {source: rows for source, low, high, rows in files if low == high == 1 and rows > 1}
    rows = sum(constant.values())
    has_scale = any(low < high and high > 1 for _, low, high, _ in files)
    if has_scale and (max(constant.values(), default=0) >= 20 or 10 * rows >= sum(file[3] for file in files)):
        log.note(
            "noted",
            f"source in {list(constant)}",
            "rows of files whose rating is always 1, which count as unrated",
        )
        log.view = (
            f"(select * replace (if(source in {list(constant)}, null, stars) as stars) from {log.view})"
        )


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


def apply_statuses(log: Table, settings: DataSettings) -> None:
    """A purchase whose status or own column says that it failed or went back has that as its type."""
    if "status" in log.columns:
        rules = EventRules(weights=settings.event_weights, meanings=settings.event_meanings)
        statuses = log.database.column(f"select id from {log.tally('status')} where id is not null")
        if bad := [literal(status) for status in statuses if not weight_of(status, rules)]:
            log.update("event", "status", f"status in ({', '.join(bad)})")
    if "undone" in log.columns:
        what = f"rows that {log.columns['undone']!r} marks as returned or cancelled"
        if log.note("noted", "undone is not null", what):
            log.add_roles({"event": log.columns["undone"]})
            log.update("event", "undone", "undone is not null")


def settle_rules(log: Table, settings: DataSettings, has_live_events: bool) -> EventRules:
    for role, option in (("rating", "min_rating"), ("event", "event_weights"), ("event", "event_meanings")):
        if role not in log.columns and not has_live_events and getattr(settings, option) not in (None, {}):
            flag = f"--{option.replace('_', '-')}"
            if role == "rating":
                columns = log.roles.listed(log.headers)
                raise ReadingError(
                    f"{flag} is set, but there is no rating column. The columns are: {columns}. Pass --rating-column."
                )
            log.report.add_rule(
                f"There is no event column, so {flag} applies to live events alone. If there is one, pass --event-column."
            )
    min_rating, unrated = settings.min_rating, settings.unrated or ()
    if "rating" in log.columns:
        min_rating, unrated = _settle_ratings(log, settings)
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


def _settle_ratings(log: Table, settings: DataSettings) -> tuple[float | None, tuple[float, ...]]:
    """The lowest rating that is liked, and those that stand for "not rated"."""
    found = log.database.arrays(f"""
        select stars, n < {log.size} as in_files, count(*) as uses from {log.view}
        where stars is not null and "user" not in (from crawlers) group by all""")
    # Live ratings settle the scale only where the files have none.
    counted = found["in_files"] == found["in_files"].any()
    values, uses = found["stars"][counted], found["uses"][counted]
    min_rating, unrated = settings.min_rating, settings.unrated
    if unrated is None:
        # A threshold this low can only be meant to set the zeros apart.
        unrated = () if min_rating is not None and min_rating <= 1 else placeholders_of_scale(values, uses)
    is_rated = ~np.isin(values, unrated)
    if min_rating is None:
        min_rating = middle_of_scale(values[is_rated], uses[is_rated])
    if min_rating is None:
        if len(values):
            log.report.add_rule(
                "The ratings fit no usual scale, so all count as liked. --min-rating sets one."
            )
        return None, settings.unrated or ()
    count = uses[is_rated & (values < min_rating)].sum()
    log.report.add_rule(
        f"Ratings under {min_rating:g} count as seen but not liked: {count:,}. --min-rating changes that."
    )
    if not is_rated.all():
        spelled = " or ".join(f"{value:g}" for value in unrated)
        log.report.add_rule(
            f'A rating of {spelled} means not rated, and counts as liked: {uses[~is_rated].sum():,}. --unrated "" turns that off.'
        )
    return min_rating, unrated


def placeholders_of_scale(values: Array, uses: Array) -> tuple[float, ...]:
    """0 and -1 mean "not rated" beside a scale that starts at 1."""
    above = values > 0
    if not above.any() or values.min() < -1 or values[above].min() < 0.5 or values.max() < 4:
        return ()
    top = np.quantile(values[above], 0.99, weights=uses[above], method="inverted_cdf")
    if top > 10:
        return ()
    # A scale of ten may really start at 0, but then its zeros are no commoner than its ones.
    has_zero = top <= 5 or uses[values == 0].sum() > uses[above & (values <= 1)].sum()
    return tuple(value for value in (-1.0, 0.0)[: 1 + has_zero] if value in values)


def middle_of_scale(values: Array, uses: Array) -> float | None:
    """The lowest rating that counts as liked, or None for a constant or a count."""
    if len(np.unique(values)) < 2:
        return None
    # A few stray values, such as a 99 for "unknown", don't change the scale.
    bottom, top = np.quantile(values, [0.01, 0.99], weights=uses, method="inverted_cdf")
    if bottom < 0 and top <= -2 * bottom:
        return 0.0
    middle = next((middle for end, middle in MIDDLES.items() if top <= end), None)
    # People mostly rate what they like, while most counts are small.
    if middle is None or (top > 1 and uses[values >= middle].sum() < uses.sum() / 3):
        return None
    return middle
