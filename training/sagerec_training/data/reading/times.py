"""Reads times as epoch microseconds. One without a zone is taken as UTC."""

import re
from contextlib import suppress
from datetime import date

from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.table import Table

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
DAY = 86_400_000_000
MAX_DAYS = 200_000
CLOCK = (
    r"(?i)^(.*?)(?:[\sT:,\pZ]+(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?[\s\pZ]*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?\s*(.*))?$"
)
CLOCK_PARTS = ["day", "hour", "minute", "second", "half", "sign", "zone_hours", "zone_minutes", "rest"]

MACROS = r"""
create macro from_epoch(value) as try_cast(
    case when abs(value) < 1e11 then value * 1e6 when abs(value) < 1e14 then value * 1e3
    when abs(value) < 1e17 then value when abs(value) < 1e19 then value / 1e3 end as bigint);

create macro from_iso(text) as
    case when text like '____-__-%' then epoch_us(finite(try_cast(text as timestamptz))) end;

create macro grouped_number(text) as case
    when regexp_full_match(text, '\d{1,3}([,.''’\pZ]\d{3}){2,}')
    then regexp_replace(text, '\D', '', 'g')::double
    else number(text) end;

create macro day_of(p) as p.day || ' ' || p.rest;

create macro part(text) as coalesce(number(text), 0);

create macro time_of_day(p) as (1e6 * (
    3600 * if(p.half = '', part(p.hour), part(p.hour) % 12 + if(lower(p.half) = 'p', 12, 0))
    + 60 * part(p.minute) + part(p.second)
    - if(p.sign = '-', -1, 1) * (3600 * part(p.zone_hours) + 60 * part(p.zone_minutes))))::bigint;
"""  # noqa: RUF001


def add_times(log: Table, date_order: str | None) -> None:
    """Adds the column `moment`, which is null for a row with no time."""
    if "time" not in log.columns:
        if log.size:
            rule = "Found no time column, so order is unknown. If there is one, pass --time-column."
            log.report.rules.append(rule)
        log.extend("null::bigint as moment")
        return
    log.database.run(MACROS)
    clock = r"if(regexp_matches(clock, '^\d\d?:\d\d'), time || ' ' || clock, time)"
    stamp = clock if "clock" in log.columns else "time"
    log.extend(f"{stamp} as stamp")
    from_number = "from_epoch({})" if log.is_exact else _number_reader(log)
    # Stored, since parsing is too slow to repeat in each later query.
    usual = f"coalesce({from_number.format(f'try_cast({stamp} as double)')}, from_iso({stamp}))"
    log.database.run(f"""
        alter table {log.name} add column moment bigint;
        alter table {log.name} alter moment type bigint using {usual};
        create table stamps as select stamp, regexp_extract(stamp, {literal(CLOCK)}, {CLOCK_PARTS}) as p
        from (select distinct stamp from {log.view} where stamp is not null and moment is null)""")
    if log.database.count("stamps"):
        _read_days(log, date_order)
        local = f"coalesce({from_number.format('grouped_number(stamp)')}, midnight + time_of_day(p))"
        join = f"select stamp, {local} as local from stamps left join days on day_of(p) = day"
        log.database.run(f"create table local_times as {join}; drop table stamps")
        log.view = f"""(
            select rows.* replace (coalesce(moment, local) as moment)
            from {log.view} as rows left join local_times using (stamp))"""
        log.check_readable("time", "moment", "a time")


def _number_reader(log: Table) -> str:
    """SQL for a number as a time. Its size tells the unit, apart from forms that only the column shows."""
    numbers = f"(select finite(try_cast(stamp as double)) as value from {log.view})"
    low, high = log.database.row(f"select coalesce(min(value), 0), coalesce(max(value), 0) from {numbers}")
    if 20_000 <= low <= high < 80_000:  # A spreadsheet's count of days since 1900.
        return f"try_cast(round(({{}} - 25569) * {DAY}, -3) as bigint)"
    for scale, pattern in ((1, "%Y%m%d"), (1_000_000, "%Y%m%d%H%M%S")):
        if 1900_01_01 * scale <= low <= high < 2100_01_01 * scale:
            reader = f"epoch_us(try_strptime(try_cast({{}} as bigint)::varchar, '{pattern}'))"
            if not log.database.count(f"{numbers} where value > 0 and {reader.format('value')} is null"):
                return reader
    return "from_epoch({})"


def _read_days(log: Table, date_order: str | None) -> None:
    """Makes the table `days`. However many rows there are, they hold few distinct days."""
    days = log.database.column(f"select distinct day_of(p) from stamps limit {MAX_DAYS}")
    readings = {order: {text: _day(text, order) for text in days} for order in ORDERS}
    order = _settle_order(log, readings, date_order)
    if any(readings["dmy"][text] != readings["mdy"][text] for text in days):
        log.report.rules.append(f"Dates have the {ORDERS[order]}.")
    values = [f"({literal(text)}, '{day}')" for text, day in readings[order].items() if day]
    log.database.run(f"""
        create table days as select day, epoch_us(iso::timestamp) as midnight
        from (values {", ".join(["(null, null)", *values])}) as days(day, iso)""")


def _settle_order(log: Table, readings: dict[str, dict[str, date | None]], chosen: str | None) -> str:
    def cite(day: str) -> str:
        return log.cite(f"stamp in (select stamp from stamps where day_of(p) = {literal(day)})", "time")

    pairs = [(text, day, readings["mdy"][text]) for text, day in readings["dmy"].items()]
    if chosen:
        if against := [text for text, dmy, mdy in pairs if (dmy or mdy) and not readings[chosen][text]]:
            raise ReadingError(f"{cite(min(against))} can't have the {ORDERS[chosen]}, as --date-order says.")
        return chosen
    day_first = [text for text, dmy, mdy in pairs if dmy and not mdy]
    month_first = [text for text, dmy, mdy in pairs if mdy and not dmy]
    if day_first and month_first:
        raise ReadingError(
            f"The column {log.columns['time']!r} mixes two orders. {cite(min(day_first))} has the day first, "
            f"and {cite(min(month_first))} the month. Export the dates in one form."
        )
    if not day_first and not month_first and (unsettled := [text for text, dmy, mdy in pairs if dmy != mdy]):
        raise ReadingError(
            f"{cite(min(unsettled))} could have the day or the month first, and no date in the column "
            f"{log.columns['time']!r} settles it. Pass --date-order dmy or --date-order mdy."
        )
    return "mdy" if month_first else "dmy"


def _day(text: str, order: str) -> date | None:
    """Reads a date of three numbers, or of two and a month's English name."""
    numbers = re.findall(r"[0-9]+", text)
    months = [word[:3] for word in re.findall(r"[a-z]+", text.lower()) if word[:3] in MONTHS]
    if len(numbers) + len(months) != 3 or len(months) > 1 or max(map(len, numbers)) > 4:
        return None
    if len(numbers[0]) == 4:
        order = "ymd"
    elif len(numbers[-1]) == 4 and order == "ymd":
        return None
    parts = dict(zip(order.replace("m", "") if months else order, map(int, numbers), strict=True))
    year = parts["y"] if parts["y"] >= 100 else 1970 + (parts["y"] - 70) % 100
    with suppress(ValueError):
        return date(year, MONTHS.index(months[0]) + 1 if months else parts["m"], parts["d"])
    return None


def date_the_undated(log: Table) -> tuple[bool, int | None]:
    """Makes rows with no time the oldest. Returns whether the data as a whole has times, and their time."""
    earliest, dated, dated_rows, rows = log.database.row(f"""
        select min(moment), count(moment), count(moment) filter (n < {log.size}), count(*) from {log.view}""")
    oldest = None
    if dated < rows:
        if "time" in log.columns and dated_rows:
            log.note("noted", "moment is null", "rows with no time, which count as the oldest")
        oldest = earliest - 1 if dated else 0
        log.view = f"(select * replace (coalesce(moment, {oldest}) as moment) from {log.view})"
    # A few live events don't give an order to a file that has none.
    return bool(dated_rows or 2 * dated > rows), oldest
