"""Settles the scale of the ratings: which are liked, and which stand for "not rated"."""

import numpy as np

from sagerec_index.version.arrays import Array
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

# The top of each usual scale, and its middle. Flags and shares end at 1; what ends at 3 is likelier a count.
MIDDLES = {1: 0.5, 3: None, 5: 3.0, 7: 4.0, 10: 5.5, 20: 10.0, 100: 50.0}


def drop_constant_ratings(log: Table) -> None:
    """A file of views may say 1 in every row, beside another with real ratings."""
    files = log.database.rows(f"""
        select source, min(stars), max(stars), count(*) from {log.view}
        where stars is not null group by all""")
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


def settle_ratings(log: Table, settings: DataSettings) -> tuple[float | None, tuple[float, ...]]:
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
            f"A rating of {spelled} means not rated, and counts as liked: {uses[~is_rated].sum():,}. "
            '--unrated "" turns that off.'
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
