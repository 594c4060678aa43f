"""From a log's rows to events."""

import numpy as np

from sagerec_index.schema.events import EventRules
from sagerec_index.version.arrays import Array
from sagerec_index.version.events import Kind, already_known, classify, label
from sagerec_training.data.reading.report import EXAMPLES, Note
from sagerec_training.data.reading.table import Table

# A crawler passes both a floor and a multiple of a heavy user's rows, in distinct items or in rows.
ITEMS_FLOOR, ITEMS_MULTIPLE = 1000, 5
ROWS_FLOOR, ROWS_MULTIPLE = 10_000, 20


def find_crawlers(log: Table, catalogue: Table | None, max_items: int | None) -> None:
    """Makes the table `crawlers`. This comes first, so that their rows sway nothing."""
    database, is_chosen = log.database, max_items is not None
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
    crawlers, theirs = database.count("crawlers"), '"user" in (from crawlers)'
    if crawlers and is_chosen:
        log.leave_out(theirs, f"rows of users with over {max_items:,} items ({crawlers:,}; --max-user-items)")
        log.require_rows()
    elif crawlers:
        listed = "union from added" + (f" union select item from {catalogue.view}" if catalogue else "")
        database.run(
            f"create table known as select distinct item from {log.view} where not {theirs} {listed}"
        )
        log.leave_out(f"{theirs} and item not in (from known)", "rows of ids that only likely crawlers took")
        limits = f"{crawlers:,} with over {max_items:,} items or {max_rows:,} rows"
        log.note("noted", theirs, f"rows of likely crawlers, who weigh less in training ({limits})")
    users = f'select distinct "user" from {log.view}' if crawlers else 'select "user" from activity'
    database.run(f"create table users as {users}")


def events_of(log: Table, rules: EventRules) -> tuple[Array, Array]:
    """Each event's user [n] and `EVENT` record [n], numbered as in the tables `users` and `items`."""
    columns, joins, names = ["n::uinteger as n", "moment"], [], {}
    for role in ("event", "order"):
        names[role] = [""]
        if role in log.columns:
            distinct = f'select distinct "{role}" from {log.view} where "{role}" is not null'
            log.database.run(f"create table {role}s as {distinct}")
            names[role] += log.database.column(f"from {role}s order by rowid")
            columns.append(f'coalesce({role}s.rowid + 1, 0)::int as "{role}"')
            joins.append(f'left join {role}s using ("{role}")')
    for role, number in (("rating", "stars"), ("quantity", "number(quantity)")):
        if role in log.columns:
            columns.append(f"coalesce({number}, 'nan'::double) as {role}")
    rows = log.database.arrays(f"""
        select users.rowid::int as "user", items.rowid::int as item, {", ".join(columns)}
        from {log.view} join users using ("user") join items using (item) {" ".join(joins)}""")
    none, missing = np.broadcast_to(0, len(rows["n"])), np.broadcast_to(np.nan, len(rows["n"]))
    orders = np.fromiter(map(label, names["order"]), np.uint32)[rows.get("order", none)]
    ratings, quantities = (rows.get(role, missing) for role in ("rating", "quantity"))
    events = classify(rules, names["event"], rows.get("event", none), ratings, quantities, orders)
    events["time"], events["item"] = rows["moment"], rows["item"]
    returns = np.sort(rows["n"][events["kind"] == Kind.RETURN])
    what = "returns, which end a like once nothing is kept"
    examples = log.examples(returns[:EXAMPLES].tolist())
    log.report.add_note(Note(kind="noted", count=len(returns), what=what, examples=examples))
    users, is_live = rows["user"], rows["n"] >= log.size
    if is_live.any() and not is_live.all():
        is_repeat = np.zeros(len(events), bool)
        is_repeat[is_live] = already_known(events[is_live], users[is_live], events[~is_live], users[~is_live])
        what = "live events that the files also hold"
        log.report.add_note(Note(kind="merged", count=int(is_repeat.sum()), what=what))
        users, events = users[~is_repeat], events[~is_repeat]
    return users, events
