"""Rows that are no data: footers, repeated headers, and rows that lack an id."""

from sagerec_index.schema.requests import MAX_ID_LENGTH
from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.table import Table

_FOOTER = literal(
    r"(?i)(grand |sub-?)?totals?:?|sum|summe|gesamt|total \(?\d.*|\(\d+ rows?\)|[-=+`*_~ ]{3,}\w{0,4}"
)
_FOOTER_ROWS = 3


def leave_out_log_footers(log: Table) -> None:
    """A line of totals, or a rule under the table."""
    if log.is_exact or not log.size:
        return
    is_footer = f"rows = 1 and first in {_last_rows(log)} and regexp_full_match(id, {_FOOTER})"
    footers = (f"select first from {log.tally(role)} where {is_footer}" for role in log.roles.required)
    if rows := log.database.column(" union ".join(footers)):
        log.leave_out(f"n in {rows}", "footers, such as totals")


def leave_out_catalogue_footers(catalogue: Table, taken: str) -> None:
    """`taken` is a query for the ids that are in use, which are never footers."""
    if catalogue.is_exact or not catalogue.size:
        return
    is_last, is_total = f"n in {_last_rows(catalogue)}", f"regexp_full_match(item, {_FOOTER})"
    is_footer = f"{is_last} and {is_total}"
    if "title" in catalogue.columns:
        # Such as "Exported on 3 May by Ann", where no item's id has a space.
        spaced = f"from {catalogue.view} where contains(item, ' ') and title is not null"
        is_remark = f"{is_last} and contains(item, ' ') and not exists ({spaced})"
        is_footer += f" or title is null and ({is_total} or {is_remark})"
    catalogue.leave_out(
        f"({is_footer}) and item not in ({taken})", "footers, such as totals, of the catalogue"
    )


def _last_rows(table: Table) -> list[int]:
    return [n for start, end in table.bounds for n in range(max(start + 1, end - _FOOTER_ROWS), end)] or [-1]


def leave_out_nameless(table: Table) -> None:
    """Rows that lack an id, or whose id can't be one."""
    if not table.size:
        return
    headers = {role: literal(table.columns[role]) for role in table.roles.required}
    odd = [
        f"{table.tally(role)} where id is null or strlen(id) > {MAX_ID_LENGTH} or id = {header}"
        for role, header in headers.items()
    ]
    if not any(map(table.database.count, odd)):
        return
    reasons = {
        "empty or malformed rows": " and ".join(f'"{role}" is null' for role in table.columns),
        "repeated headers": " and ".join(f'"{role}" = {header}' for role, header in headers.items()),
        **{f"rows with no {role}": f'"{role}" is null' for role in headers},
        **{f"rows whose {role} is too long": f'length("{role}") > {MAX_ID_LENGTH}' for role in headers},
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
        what = "first rows that may be headers, as their ids occur nowhere else (if so, name the columns)"
        table.note("noted", f"n in {starts} and {' and '.join(unique)}", what)
