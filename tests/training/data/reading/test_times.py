from datetime import UTC, datetime, timedelta, timezone

import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import history, note, read_tables

MOMENTS = [
    datetime(2023, 12, 25, 0, 5, 0, tzinfo=UTC),
    datetime(2024, 1, 2, 12, 30, 15, tzinfo=UTC),
    datetime(2024, 2, 1, 21, 0, 59, tzinfo=UTC),
]
ZONE = timezone(-timedelta(hours=3, minutes=30))
FORMS = {
    "seconds": lambda moment: int(moment.timestamp()),
    "decimal comma": lambda moment: f"{moment.timestamp():.0f},0",
    "grouped": lambda moment: f"{moment.timestamp():,.0f}",
    "milliseconds": lambda moment: int(moment.timestamp()) * 10**3,
    "microseconds": lambda moment: int(moment.timestamp()) * 10**6,
    "nanoseconds": lambda moment: int(moment.timestamp()) * 10**9,
    "spreadsheet days": lambda moment: moment.timestamp() / 86400 + 25569,
    "ISO with a zone": lambda moment: moment.astimezone(ZONE).isoformat(),
    "a shop's zone": lambda moment: f"{moment.astimezone(ZONE):%Y-%m-%d %H:%M:%S %z}",
    "a web server's": lambda moment: f"{moment.astimezone(ZONE):%d/%b/%Y:%H:%M:%S %z}",
} | {
    pattern: lambda moment, pattern=pattern: moment.strftime(pattern)
    for pattern in (
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y%m%d%H%M%S",
        "%Y/%m/%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y, %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%B %d, %Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S UTC %Y",
    )
}


def read_times(*cells, header=("time",), **options):
    rows = [("u", at, *(cell if isinstance(cell, tuple) else [cell])) for at, cell in enumerate(cells)]
    dataset, report = read_tables([("user", "item", *header), *rows], **options)
    times = history(dataset, "u", dataset.histories.times)
    return [datetime.fromtimestamp(times[str(at)] / 1e6, UTC) for at in range(len(cells))], report


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_right_moments(form):
    assert read_times(*map(FORMS[form], MOMENTS))[0] == MOMENTS


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y%m%d", "%d-%b-%y"])
def test_days_alone(pattern):
    days = [moment.replace(hour=0, minute=0, second=0) for moment in MOMENTS]
    assert read_times(*(day.strftime(pattern) for day in days))[0] == days


def test_forms_may_change_within_a_column():
    forms = [FORMS[name] for name in ("%d.%m.%Y %H:%M:%S", "milliseconds", "seconds")]
    assert read_times(*(form(moment) for form, moment in zip(forms, MOMENTS, strict=True)))[0] == MOMENTS


def test_a_date_and_a_time_in_two_columns():
    cells = [(f"{moment:%d/%m/%Y}", f"{moment:%H:%M:%S}") for moment in MOMENTS]
    assert read_times(*cells, header=("Order date", "Order time"))[0] == MOMENTS


def test_one_late_date_settles_the_whole_column():
    dataset, report = read_tables(
        "user,item,date\nu,a,01/02/2024\n" + "v,a,03/04/2024\n" * 9000 + "v,b,1/13/2024\n"
    )
    assert history(dataset, "u", dataset.histories.times) == {
        "a": datetime(2024, 1, 2, tzinfo=UTC).timestamp() * 1e6
    }
    assert "Dates have the month first." in report.lines()


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", (2003, 2, 1)), ("mdy", (2003, 1, 2)), ("ymd", (2001, 2, 3))]
)
def test_the_option_settles_the_order(order, day):
    assert read_times("01/02/03", date_order=order)[0] == [datetime(*day, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["01/01/2024", "01/02/2024"], {}, "line 3: '01/02/2024' could have.*'time'.*--date-order dmy"),
        (["13/01/2024", "01/13/2024"], {}, "mixes two orders.*line 2.*line 3"),
        (["13/01/2024"], {"date_order": "mdy"}, "line 2: '13/01/2024' can't have the month first"),
        (["morning", "noon"], {}, "line 2: 'morning' is not a time.*--time-column"),
    ],
)
def test_what_cannot_be_settled_is_refused_by_name(cells, options, message):
    with pytest.raises(DataError, match=message):
        read_times(*cells, **options)


def test_a_row_without_a_usable_time_is_kept_as_the_oldest():
    times, report = read_times("2024-01-02", "", "2024-02-30", "NULL", "2024-01-01")
    assert times[1] == times[2] == times[3] < times[4] < times[0]
    assert note(report, "unreadable") == (1, ["log.csv, line 4"])
    assert note(report, "oldest")[0] == 3


def test_an_empty_time_column_is_no_time_column():
    assert not read_tables("user,item,time\nu,a,\nu,b,\n")[0].histories.timed


def test_a_column_of_dates_is_the_time_whatever_its_name():
    cells = [("1980-01-01", "", f"{moment:%Y/%m/%d %H:%M:%S}") for moment in MOMENTS]
    assert read_times(*cells, header=("Birth date", "Date Read", "t_dat"))[0] == MOMENTS


def test_a_name_does_not_make_a_time():
    cells = [("Monday", 300, moment.isoformat()) for moment in MOMENTS]
    assert read_times(*cells, header=("day", "watch_time", "added"))[0] == MOMENTS
