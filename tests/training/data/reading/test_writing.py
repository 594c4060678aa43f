"""What `check --write` writes reads back to the same events and items."""

import csv
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, liked, read, write


def rows(name):
    with Path("out", name).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_the_two_tables():
    log = "user,item,time,order_id,qty\nu,b,2024-01-02,#2,-1\nu,b,2024-01-01,#1,1\n"
    log += "v,=a,2024-01-01T00:00:00.25,,1\nv,b,,,1\n"
    items = 'item,title,genres,tags,year,in stock,price\nb,Bun,Hot|Food,"x, y",2020,no,"1,5"\n'
    read(
        write("log.csv", log),
        write("items.csv", items),
        DataSettings(attributes="price"),
        write_to=Path("out"),
    )
    assert rows("events.csv") == [
        ["user_id", "item_id", "timestamp", "weight", "order_id"],
        ["v", "b", "", "1", ""],
        ["u", "b", "1704067200", "0", "#1"],
        ["v", "'=a", "1704067200.25", "1", ""],
        ["u", "b", "1704153600", "0", "#2"],
    ]
    assert rows("items.csv") == [
        ["item_id", "title", "genres", "tags", "description", "year", "available", "price"],
        ["'=a", "", "", "", "", "", "true", ""],
        ["b", "Bun (2020)", "Hot|Food", "x|y", "", "2020", "false", "1.5"],
    ]


def test_the_input_is_never_overwritten():
    with pytest.raises(DataError, match="would replace"):
        read(write("events.csv", "user,item\nu,a\n"), write_to=Path())


IDS = st.sampled_from(["0", "NULL", "7.0", "=x", "'=x", "-5", "Total", "a,b"])
TEXTS = st.sampled_from(["", "Drill (1200)", "a, b", "['x|y']", "A > B", "&amp;amp;", "<b>@x</b>", "1,5"])
EVENTS = st.tuples(
    IDS,
    IDS,
    st.sampled_from(["", 1, 25_000.5, 1_704_067_200.123456]),
    st.sampled_from(["", "view", "paid", "refund"]),
    st.sampled_from(["", 1, 2.5, 5]),
    st.sampled_from(["", "", "+1"]),
)


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(EVENTS, min_size=3, max_size=12), st.lists(st.tuples(IDS, *[TEXTS] * 5), max_size=5))
def test_they_read_back_to_the_same(events, items):
    log = write(
        "log.csv",
        [("user", "item", "time", "event", "rating", "order"), ("u", "i", 9, "paid", 5, ""), *events],
    )
    catalogue = write(
        "catalogue.csv", [("item", "title", "genres", "tags", "description", "x"), ("i",), *items]
    )
    chosen = DataSettings(
        attributes="x", min_rating=2, event_weights={"view": 0.2}, catalogue_id_column="item"
    )
    first = read(log, catalogue, chosen, write_to=Path("out"))
    again = read("out", None, DataSettings(attributes="x"))
    assert liked(again) == liked(first)
    for column in ("titles", "genres", "tags", "descriptions"):
        assert facts(again[0], column) == facts(first[0], column)
    assert again[0].items.attributes == first[0].items.attributes
    assert again[0].items.years.tolist() == first[0].items.years.tolist()
    for field in ("time", "item", "order"):
        assert sorted(again[0].events.values[field]) == sorted(first[0].events.values[field])
