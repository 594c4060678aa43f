"""An order's fields and status carry down its lines, and an order with no customer is a guest's."""

from sagerec_index.schema.events import EventRules
from sagerec_index.version.event_types import weight_of
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.ids import clear_placeholders, repair_ids
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.reading.table import Table

GUEST_PREFIX = "guest:"
"""With the order's id, the user id of an order that has no customer."""
_OF_ORDER = ("user", "visitor", "order", "time", "clock", "event", "status")


def fill_continuations(log: Table) -> None:
    """In a sheet with merged cells, the lines after an order's first lack even its number."""
    heads = [role for role in ("order", "time") if role in log.columns]
    if not heads or not _lacks_users(log):
        return
    roles = [role for role in _OF_ORDER if role in log.columns]
    is_bare = " and ".join(f'"{role}" is null' for role in roles)
    is_partial = " or ".join(f'"{role}" is null' for role in heads)
    bare, partial, total = log.database.row(f"""
        select count(*) filter ({is_bare} and item is not null),
            count(*) filter ("user" is not null and ({is_partial})), count(*)
        from {log.view}""")
    # A few such rows are likelier damage, and so they are where other rows have gaps too.
    if bare < 2 or 20 * bare < total or 100 * partial > total:
        return
    log.database.run(f"""
        create table continuations as select lines.n, {", ".join(f'heads."{role}"' for role in roles)}
        from (
            select n, item, max(n) filter (not ({is_bare})) over (partition by source order by n) as head
            from {log.view}) as lines
        join {log.view} as heads on heads.n = head where lines.n != head and lines.item is not null""")
    log.note("noted", "n in (select n from continuations)", "lines that continue the order above them")
    for role in roles:
        log.update(role, f'continuations."{role}"', "rows.rowid = n", "continuations")


def carry_down(log: Table) -> None:
    """A blank cell takes the value of its order's other lines, where they have just one."""
    if "order" not in log.columns:
        return
    roles = [role for role in _OF_ORDER if role in log.columns and role not in ("order", "visitor")]
    tests = ", ".join(f'count(*) > count("{role}")' for role in roles)
    blanks = log.database.row(f'select {tests} from {log.view} where "order" is not null')
    for role in (role for role, has_blanks in zip(roles, blanks, strict=True) if has_blanks):
        # Each customer's orders may be numbered from 1.
        owner = "''" if role == "user" else """coalesce("user", '')"""
        log.database.run(f"""
            create or replace table carried as
            select source as file, "order" as id, {owner} as owner, min("{role}") as value,
                min("{role}") = max("{role}") and count("{role}") < count(*) as is_open,
                min(n) = min(n) filter ("{role}" is not null) as is_first
            from {log.view} where "order" is not null group by all""")
        if not log.database.count("carried where is_open") or (
            role in ("event", "status") and not _is_the_orders(log)
        ):
            continue
        match = f'source = file and "order" = id and {owner} = owner and is_open'
        is_filled = f'"{role}" is null and exists (from carried where {match})'
        log.note("noted", is_filled, f"lines that take their order's {'status' if role == 'event' else role}")
        if role == "event" and "undone" in log.columns:
            cancelled = f"""select source, "order" from {log.name} where undone = 'cancelled'"""
            log.update("undone", "'cancelled'", f'event is null and (source, "order") in ({cancelled})')
        log.update(role, "value", f'"{role}" is null and {match}', "carried")


def _is_the_orders(log: Table) -> bool:
    """Nearly every order has a status, while a mark such as "returned" is on a few lines, anywhere."""
    orders, filled, firsts, values = log.database.row(
        "select count(*), count(value), count(*) filter (is_first), count(distinct value) from carried"
    )
    return bool(filled >= 0.8 * orders and (firsts == filled or values > 1))


def name_guests(log: Table) -> None:
    """A row with no user belongs to its visitor, or else to a guest of its order or its e-mail address."""
    if not _lacks_users(log):
        return
    is_nameless = '"user" is null and item is not null'
    if "visitor" in log.columns:
        repair_ids(log, "visitor")
        clear_placeholders(log, "visitor")
        is_visit = f"{is_nameless} and not contains(visitor, '@')"
        if log.note("noted", is_visit, "rows with no user, which go by their visitor's id"):
            logins = f"""(
                select visitor as id, min("user") as login from {log.view} where "user" is not null
                group by all having login = max("user"))"""
            log.update("user", "login", f"{is_visit} and visitor = id", logins)
            log.update("user", "visitor", is_visit)
    names = {"order": '"order"', "visitor": "left(md5(lower(visitor)), 16)"}
    if known := [sql for role, sql in names.items() if role in log.columns]:
        guest = f"'{GUEST_PREFIX}' || coalesce({', '.join(known)})"
        if log.note("noted", f"{is_nameless} and {guest} is not null", "rows of guests' orders"):
            log.update("user", guest, is_nameless)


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


def _lacks_users(log: Table) -> bool:
    return bool(log.database.count(f"{log.tally('user')} where id is null"))
