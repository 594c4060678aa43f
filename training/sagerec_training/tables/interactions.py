"""From a log's rows to one interaction for each user and item."""

from dataclasses import dataclass

import numpy as np

from sagerec_index.arrays import Array
from sagerec_index.errors import DataError
from sagerec_training.tables.report import Note
from sagerec_training.tables.table import EXAMPLES, Table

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
    # Doubling the time makes room for the verdict, so that a bad one wins among those of the same time.
    pairs = log.database.arrays(f"""
        select users.rowid::int as users, items.rowid::int as items, min(ms) as times,
            if(max(2 * ms + disliked::int) & 1 = 1, 0, max(weight)) as weights,
            (count(*) - 1)::int as repeats, max(n)::uinteger as last
        from {log.view} join users using ("user") join items using (item)
        group by users.rowid::int, items.rowid::int""")
    repeats, last = pairs.pop("repeats"), pairs.pop("last")
    examples = log.examples(np.sort(last[repeats > 0])[:EXAMPLES].tolist())
    what = "rows that repeat a user and an item"
    log.report.add_note(Note(kind="merged", count=int(repeats.sum()), what=what, examples=examples))
    if not pairs["weights"].any():
        raise DataError("No interaction counts as liked. Check --min-rating and --event-weights.")
    return Pairs(**pairs)
