"""From a log's rows to one interaction for each user and item."""

from dataclasses import dataclass

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array
from sagerec_training.data.reading.report import EXAMPLES, Note
from sagerec_training.data.reading.table import Table

# A crawler passes both a floor and a multiple of a heavy user's rows, in distinct items or in rows.
ITEMS_FLOOR, ITEMS_MULTIPLE = 1000, 5
ROWS_FLOOR, ROWS_MULTIPLE = 10_000, 20


@dataclass(frozen=True)
class Pairs:
    users: Array
    items: Array
    times: Array
    weights: Array


def leave_out_crawlers(log: Table, max_items: int | None) -> None:
    """Makes the table `users` of the others. This comes first, so that a crawler's rows sway nothing."""
    database = log.database
    database.run(f'create table activity as select "user", count(*) as rows from {log.view} group by all')
    max_rows = float("inf")
    if max_items is None:
        rows = np.sort(database.arrays("select rows from activity")["rows"])
        heavy = int(rows[max(0, len(rows) - 1 - max(3, len(rows) // 100))])
        max_items, max_rows = max(ITEMS_FLOOR, ITEMS_MULTIPLE * heavy), max(ROWS_FLOOR, ROWS_MULTIPLE * heavy)
    database.run(f"""
        create table crawlers as select "user" from {log.view}
        where "user" in (select "user" from activity where rows > {max_items})
        group by all having count(distinct item) > {max_items} or count(*) > '{max_rows}'::double""")
    if crawlers := database.count("crawlers"):
        limits = f"{max_items:,} items" + (f" or {max_rows:,} rows" if np.isfinite(max_rows) else "")
        what = f"rows of likely crawlers ({crawlers:,} with over {limits}; --max-user-items sets the limit)"
        log.leave_out('"user" in (from crawlers)', what)
        log.require_rows()
    database.run('create table users as select "user" from activity anti join crawlers using ("user")')


def merge_repeats(log: Table) -> Pairs:
    """A pair has its first time and its greatest weight, or 0 if its last verdict is bad.

    Users and items are numbered by their rows in the tables `users` and `items`.
    """
    # Sorting integers in NumPy is several times faster than grouping by the pair in DuckDB.
    rows = log.database.arrays(f"""
        select (users.rowid << 32) + items.rowid as pair, ms, weight, n::uinteger as n,
            coalesce(disliked::tinyint, -1::tinyint) as disliked
        from {log.view} join users using ("user") join items using (item)""")
    order = np.argsort(rows["pair"])
    for name in rows:
        rows[name] = rows[name][order]
    del order
    firsts = np.append(True, rows["pair"][1:] != rows["pair"][:-1])
    _note_repeats(log, rows.pop("n"), firsts)
    starts = np.flatnonzero(firsts)
    weights = np.maximum.reduceat(rows.pop("weight"), starts)
    weights[_ends_badly(rows["ms"], rows["disliked"], starts)] = 0
    if not weights.any():
        raise DataError("No interaction counts as liked. Check --min-rating and --event-weights.")
    times = np.minimum.reduceat(rows.pop("ms"), starts)
    pairs = rows.pop("pair")[starts]
    return Pairs((pairs >> 32).astype(np.int32), pairs.astype(np.int32), times, weights)


def _ends_badly(times: Array, disliked: Array, starts: Array) -> Array:
    """Doubling a time makes room for its verdict, so that among those of one time a bad one wins."""
    verdicts = 2 * times + disliked
    verdicts[disliked < 0] = np.iinfo(np.int64).min
    return (np.maximum.reduceat(verdicts, starts) & 1).astype(bool)


def _note_repeats(log: Table, numbers: Array, firsts: Array) -> None:
    repeats = np.flatnonzero(~firsts)
    later = np.unique(np.maximum(numbers[repeats], numbers[repeats - 1]))
    what, examples = "rows that repeat a user and an item", log.examples(later[:EXAMPLES].tolist())
    log.report.add_note(Note(kind="merged", count=len(repeats), what=what, examples=examples))
