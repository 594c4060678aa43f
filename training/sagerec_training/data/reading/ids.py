"""Repairs ids that a tool has respelled, and finds those that stand for nobody and nothing."""

import re

from sagerec_index.schema.requests import MAX_ID_LENGTH
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.table import Table

_MISSING = r"('\N', '(not set)')"
_FLOAT = r"'-?\d+\.0+'"
_SCIENTIFIC = r"'\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)'"  # Spreadsheets round numbers of 12 digits or more.
_NESTED = (
    r"""(id[1] in ('[', '{') and id[-1] in (']', '}') and (json_valid(id) or id[2] = '''' or id[3] = ''''))"""
)
_FOOTER = r"'(?i)(grand |sub-?)?totals?:?|sum|summe|gesamt|total \(?\d.*|\(\d+ rows?\)|[-=+`*_~ ]{3,}\w{0,4}'"
_FOOTER_ROWS = 3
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
            bool_or(starts_with(id, '="')), bool_or(contains(id, '+') and regexp_full_match(id, {_SCIENTIFIC})),
            bool_or(ascii(id) in (91, 123))
        from {table.tally(role)}""")
    cell = f'"{role}"'
    if has_missing:
        table.update(role, "null", f"{cell} in {_MISSING}")
    if has_guards:  # ="007" is how a CSV file keeps a spreadsheet from dropping zeros.
        table.update(role, f"nullif({cell}[3:-2], '')", f"""{cell} like '="%"'""")
    if has_floats:
        is_float = f"regexp_full_match({cell}, {_FLOAT}) or is_blank({cell}) or {cell} = {literal(table.columns[role])}"
        if sources := table.database.column(
            f"select source from {table.view} group by all having bool_and({is_float})"
        ):
            table.update(role, f"split_part({cell}, '.', 1)", f"source in {sources}")
            table.report.add_rule(f"The ids in {table.columns[role]!r} end in .0, which is dropped.")
    if has_rounded:
        cause = "A spreadsheet has rounded these ids, so different ones have become the same. Export them again as text."
        _reject(table, role, f"regexp_full_match(id, {_SCIENTIFIC})", "in scientific notation", cause)
    if has_nested:
        advice = f"Pass {table.roles.option(role)} with the dotted path of one key, such as items.item_id."
        _reject(table, role, _NESTED, "a list or an object", advice)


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
        raise ReadingError(
            f"{table.cite(condition, role)} is {what}, as are {rows:,} cells of {table.columns[role]!r}. {advice}"
        )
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
        select sum(rows), quantile_disc(rows, [0.5, 0.95, 0.999, 1]) filter (not ({is_suspect})) from {tally}""")
    usual, many, heavy, most = others or (total,) * 4
    found = []
    for id, rows in suspects:
        if re.fullmatch(_NUMBERS, id):  # Numbering often starts at 0, and sometimes with the most active.
            is_outsized = rows >= 5 and (rows > max(2 * most, 4 * usual) or rows > 10 * heavy)
        else:
            is_outsized = role not in table.roles.required or (
                rows > 1 and (4 * rows >= total or rows > 2 * many)
            )
        if is_outsized or (role == "user" and _has_many_addresses(table, id)):
            found.append(id)
    if found:
        condition = f'"{role}" in ({", ".join(map(literal, found))}) and n < {table.size}'
        table.note(
            "noted",
            condition,
            f"rows whose {role} is a placeholder ({', '.join(found)}), which counts as none",
        )
        table.update(role, "null", condition.replace(" and n <", " and rowid <"))


def _has_many_addresses(log: Table, user: str) -> bool:
    if "visitor" not in log.columns:
        return False
    own, others = log.database.row(f"""
        select max(addresses) filter ("user" = {literal(user)}), quantile_disc(addresses, 0.99) filter ("user" != {literal(user)})
        from (select "user", count(distinct lower(visitor)) as addresses from {log.view} where contains(visitor, '@') group by all)""")
    return bool((own or 0) > max(1, others or 0))


def leave_out_footers(table: Table, taken: str | None = None) -> None:
    """A line of totals, or a rule under a table. `taken` is a query for a catalogue's ids that are in use."""
    if table.is_exact or not table.size:
        return
    last = [n for start, end in table.bounds for n in range(max(start + 1, end - _FOOTER_ROWS), end)]
    if taken:
        untitled = "title is null" if "title" in table.columns else "false"
        tests = [
            f"regexp_full_match(item, {_FOOTER}) and item not in ({taken}) and ({untitled} or n in {last or [-1]})"
        ]
        if (
            "title" in table.columns and last
        ):  # Such as "Exported on 3 May by Ann", where no other id has a space.
            spaced = f"select count(*) from {table.view} where contains(item, ' ') and title is not null"
            tests.append(
                f"n in {last} and title is null and contains(item, ' ') and item not in ({taken}) and ({spaced}) = 0"
            )
        table.leave_out(
            " or ".join(f"({test})" for test in tests), "footers, such as totals, of the catalogue"
        )
        return
    rows = []
    for role in table.roles.required:
        query = f"select first from {table.tally(role)} where rows = 1 and first in {last or [-1]} and regexp_full_match(id, {_FOOTER})"
        rows += table.database.column(query)
    if rows:
        table.leave_out(f"n in {rows}", "footers, such as totals")


def leave_out_nameless(table: Table) -> None:
    """Rows that lack an id, or whose id can't be one."""
    if not table.size:
        return
    ids = table.roles.required
    odd = (
        f"{table.tally(role)} where id is null or strlen(id) > {MAX_ID_LENGTH} or id = {literal(table.columns[role])}"
        for role in ids
    )
    if not any(table.database.count(relation) for relation in list(odd)):
        return
    reasons = {
        "empty or malformed rows": " and ".join(f'"{role}" is null' for role in table.columns),
        "repeated headers": " and ".join(f'"{role}" = {literal(table.columns[role])}' for role in ids),
        **{f"rows with no {role}": f'"{role}" is null' for role in ids},
        **{f"rows whose {role} is too long": f'length("{role}") > {MAX_ID_LENGTH}' for role in ids},
    }
    for what, condition in reasons.items():
        table.leave_out(condition, what)


def note_likely_headers(table: Table) -> None:
    """Where columns are given by number, every row is read, and the first may be a header all the same."""
    if table.roles.by_position and table.size > 1:
        starts = [start for start, _ in table.bounds]
        unique = (
            f"n in (select first from {table.tally(role)} where rows <= {len(starts)})"
            for role in table.roles.required
        )
        what = "first rows that may be headers, as their ids occur nowhere else (if so, give the columns by name)"
        table.note("noted", f"n in {starts} and {' and '.join(unique)}", what)
