"""From a log's rows to events."""

import numpy as np

from sagerec_index.schema.events import EventRules
from sagerec_index.version.arrays import Array
from sagerec_index.version.events import Kind, already_known, classify, label
from sagerec_training.data.reading.report import EXAMPLES, Note
from sagerec_training.data.reading.table import Table
from sagerec_training.data.reading.weights import NUMBERS

# A crawler passes both a floor and a multiple of a heavy user's rows, in distinct items or in rows.
ITEMS_FLOOR, ITEMS_MULTIPLE = 1000, 5
ROWS_FLOOR, ROWS_MULTIPLE = 10_000, 20


def find_crawlers(log: Table, catalogue: Table | None, max_items: int | None) -> None:
    """Makes the table `crawlers`. This comes first, so that their rows sway nothing."""
    database, is_chosen = log.database, max_items is not None
    activity, max_rows = log.tally("user"), float("inf")
    if max_items is None:
        rows = np.sort(database.arrays(f"select rows from {activity}")["rows"])
        heavy = int(rows[max(0, len(rows) - 1 - max(3, len(rows) // 100))])
        max_items, max_rows = max(ITEMS_FLOOR, ITEMS_MULTIPLE * heavy), max(ROWS_FLOOR, ROWS_MULTIPLE * heavy)
    database.run(f"""
        create table crawlers as select "user" from {log.view}
        where "user" in (select id from {activity} where rows > {max_items})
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
    database.run(f'create table users as select id as "user" from {log.tally("user")}')


def events_of(log: Table, rules: EventRules) -> tuple[Array, Array]:
    """Each event's user [n] and `EVENT` record [n], numbered as in the tables `users` and `items`."""
    columns, joins, names = ["n::uinteger as n", "moment"], [], {}
    for role in ("event", "order"):
        names[role] = [""]
        if role in log.columns:
            names[role] += log.database.column(
                f"select coalesce(id, '') from {log.tally(role)} order by rowid"
            )
            columns.append(f'coalesce({role}s.rowid + 1, 0)::int as "{role}"')
            joins.append(f'left join {log.tally(role)} as {role}s on "{role}" = {role}s.id')
    columns += [
        f"coalesce({number}, 'nan'::double) as {role}"
        for role, number in NUMBERS.items()
        if role in log.columns
    ]
    rows = log.database.arrays(f"""
        select users.rowid::int as "user", items.rowid::int as item, {", ".join(columns)}
        from {log.view} join users using ("user") join items using (item) {" ".join(joins)}""")
    none, missing = np.broadcast_to(0, len(rows["n"])), np.broadcast_to(np.nan, len(rows["n"]))
    orders = np.fromiter(map(label, names["order"]), np.uint32)[rows.get("order", none)]
    ratings, quantities = (rows.get(role, missing) for role in ("rating", "quantity"))
    users, events = (
        rows["user"],
        classify(rules, names["event"], rows.get("event", none), ratings, quantities, orders),
    )
    events["time"], events["item"] = rows["moment"], rows["item"]
    if "weight" in rows:
        _weigh(events, users, rows["weight"], log.is_exact)
    returns = np.sort(rows["n"][events["kind"] == Kind.RETURN])
    what = "returns, which end a like once nothing is kept"
    examples = log.examples(returns[:EXAMPLES].tolist())
    log.report.add_note(Note(kind="noted", count=len(returns), what=what, examples=examples))
    return _without_repeats(log, users, events, rows["n"] >= log.size)


def order_ids(log: Table) -> dict[int, str]:
    """The id for each label of an order."""
    return (
        {label(id): id for id in log.database.column(f"select id from {log.tally('order')}")}
        if "order" in log.columns
        else {}
    )


def _weigh(events: Array, users: Array, weights: Array, are_verdicts: bool) -> None:
    """`weights` [n] are NaN where missing. Those that sagerec wrote already hold the ratings' verdicts."""
    is_given = ~np.isnan(weights)
    if not are_verdicts:
        events["weight"][is_given] *= weights[is_given]
        return
    events["weight"][is_given] = weights[is_given].clip(0, 1e6)
    pairs = users.astype(np.int64) << 32 | events["item"]
    is_liked = np.isin(pairs, pairs[is_given & (weights > 0)])
    events["kind"][is_given] = np.where(is_liked, events["kind"].clip(max=Kind.PURCHASE), Kind.DISLIKE)[
        is_given
    ]


def _without_repeats(log: Table, users: Array, events: Array, is_live: Array) -> tuple[Array, Array]:
    if is_live.all() or not is_live.any():
        return users, events
    is_repeat = np.zeros(len(events), bool)
    is_repeat[is_live] = already_known(events[is_live], users[is_live], events[~is_live], users[~is_live])
    log.report.add_note(
        Note(kind="merged", count=int(is_repeat.sum()), what="live events that the files also hold")
    )
    return users[~is_repeat], events[~is_repeat]
