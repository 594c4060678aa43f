"""Repairs ids that a tool has respelled, and finds those that stand for nobody and nothing."""

import re

from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.table import Table

_MISSING = r"('\N', '(not set)')"
_FLOAT = r"'-?\d+\.0+'"
# Spreadsheets round numbers of 12 digits or more.
_IS_ROUNDED = r"regexp_full_match(id, '\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)')"
_IS_NESTED = "id[1] in ('[', '{') and id[-1] in (']', '}') and (json_valid(id) or contains(id[2:3], ''''))"
_WORDS = (
    r"null|nil|none|nan|n/?a|#n/a|<na>|\((none|null|blank|unknown)\)|undefined|unknown|-|\?"
    r"|anonymous|gast|(guest|walk.?in|cash)( (customer|user|checkout))?|0{8}(-0{4}){3}-0{12}"
)
_NUMBERS = r"0+|-1|9{5,}"


def repair_ids(table: Table, role: str) -> None:
    """Where a cheap look at the distinct ids shows nothing odd, the rows are never gone through."""
    if table.is_exact or not table.size:
        return
    has_missing, has_floats, has_guards, has_rounded, has_nested = table.database.row(f"""
        select bool_or(id in {_MISSING}), bool_or(contains(id, '.0') and regexp_full_match(id, {_FLOAT})),
            bool_or(starts_with(id, '="')), bool_or(contains(id, '+') and {_IS_ROUNDED}),
            bool_or(ascii(id) in (91, 123))
        from {table.tally(role)}""")
    cell, name = f'"{role}"', table.columns[role]
    if has_missing:
        table.update(role, "null", f"{cell} in {_MISSING}")
    if has_guards:  # ="007" is how a CSV file keeps a spreadsheet from dropping zeros.
        table.update(role, f"nullif({cell}[3:-2], '')", f"""{cell} like '="%"'""")
    if has_floats:
        is_float = f"regexp_full_match({cell}, {_FLOAT}) or is_blank({cell}) or {cell} = {literal(name)}"
        distinct = f"(select distinct source, {cell} from {table.view})"
        if sources := table.database.column(
            f"select source from {distinct} group by all having bool_and({is_float})"
        ):
            table.update(role, f"split_part({cell}, '.', 1)", f"source in {sources}")
            table.report.add_rule(f"The ids in {name!r} end in .0, which is dropped.")
    if has_rounded:
        cause = "A spreadsheet has rounded these ids, so different ones have become the same."
        _reject(table, role, _IS_ROUNDED, "in scientific notation", f"{cause} Export them again as text.")
    if has_nested:
        advice = f"Pass {table.roles.option(role)} with the dotted path of one key, such as items.item_id."
        _reject(table, role, _IS_NESTED, "a list or an object", advice)


def _reject(table: Table, role: str, test: str, what: str, advice: str) -> None:
    """A stray one loses its row. More are refused."""
    ids = f"select id from {table.tally(role)} where {test}"
    odd, rows, total = table.database.row(f"""
        select count(*) filter ({test}), sum(rows) filter ({test}), sum(rows) from {table.tally(role)}""")
    if not odd:
        return
    condition = f'"{role}" in ({ids})'
    if role not in table.roles.required:
        table.note("noted", condition, f"rows kept without their {role}, which is {what}")
        table.update(role, "null", condition)
    elif (rows > 1 and (odd > 2 or 100 * rows > total)) or rows == total:
        others = f"as are {rows:,} cells of {table.columns[role]!r}"
        raise ReadingError(f"{table.cite(condition, role)} is {what}, {others}. {advice}")
    else:
        table.leave_out(condition, f"rows whose {role} is {what}")


def clear_placeholders(table: Table, role: str, listed: str | None = None) -> None:
    """Makes NULL, guest, 0 and the like missing where they have far more rows than a real id would.

    `listed` is a query for ids that are known to be real.
    """
    if table.is_exact or not table.size:
        return
    tally, known = table.tally(role), f"and id not in ({listed})" if listed else ""
    pattern = literal(f"(?i){_WORDS}" + (f"|{_NUMBERS}" if role != "item" or listed else ""))
    is_suspect = f"regexp_full_match(id, {pattern}) {known}"
    if not (suspects := table.database.rows(f"select id, rows from {tally} where {is_suspect}")):
        return
    total, others = table.database.row(f"""
        select sum(rows), quantile_disc(rows, [0.5, 0.95, 0.999, 1]) filter (not ({is_suspect}))
        from {tally}""")
    usual, many, heavy, most = others or (total,) * 4
    # Numbering often starts at 0, and sometimes with the most active. Where nothing would tell guests
    # apart, a wrong guess loses the rows, so it takes more.
    bar = max(4, min(max(2 * most, 4 * usual), 10 * heavy))
    if role == "user" and not {"order", "visitor"} & table.columns.keys():
        bar = max(20, 5 * most)
    found = []
    for id, rows in suspects:
        if re.fullmatch(_NUMBERS, id):
            is_outsized = rows > bar
        else:
            is_outsized = role not in table.roles.required or (
                rows > 1 and (4 * rows >= total or rows > 2 * many)
            )
        if is_outsized or (role == "user" and _is_many_people(table, id)):
            found.append(id)
    if found:
        condition = f'"{role}" in ({", ".join(map(literal, found))})'
        what = f"rows whose {role} is a placeholder ({', '.join(found)}), which counts as none"
        table.note("noted", condition, what)
        table.update(role, "null", condition)


def _is_many_people(log: Table, user: str) -> bool:
    """Whether a user has more e-mail addresses than nearly all others, or far more orders than any."""

    def stands_out(counted: str, quantile: float, factor: int) -> bool:
        own, others = log.database.row(f"""
            select max(amount) filter (is_own), quantile_disc(amount, {quantile}) filter (not is_own)
            from (
                select "user" = {literal(user)} as is_own, count(distinct {counted}) as amount
                from {log.view} group by "user")""")
        return bool(own > factor * max(1, others or 0))

    address = "if(contains(visitor, '@'), lower(visitor), null)"
    if "visitor" in log.columns and stands_out(address, 0.99, 1):
        return True
    return "order" in log.columns and stands_out('"order"', 1, 2)
