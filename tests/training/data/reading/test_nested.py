"""Nested records, and JSON in its other shapes."""

import json

import pandas as pd
import pyarrow as pa
import pytest

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, json_lines, liked, note, read, read_tables, write

EVENTS = [
    {
        "user_id": "u",
        "name": "x",
        "items": [{"item_id": "a", "item_name": "Tea"}, {"item_id": "b", "item_name": "Pot"}],
    },
    {"user_id": "u", "name": "y", "items": []},
    {"user_id": "v", "name": "z", "items": [{"item_id": "a", "item_name": "Tea"}]},
]
EXPECTED = {"u": {"a": 1, "b": 1}, "v": {"a": 1}}


@pytest.mark.parametrize("option", [None, "items", "items.item_id"])
def test_each_element_of_a_list_of_items_is_a_row(option):
    result = read(write("log.jsonl", json_lines(*EVENTS)), None, DataSettings(item_column=option))
    assert (liked(result), facts(result[0], "titles")) == (EXPECTED, {"a": "Tea", "b": "Pot"})
    assert note(result[1], "no item") == (1, ["log.jsonl, line 2"])


def test_structs_and_json_inside_a_csv_file():
    assert liked(read(pa.Table.from_pylist(EVENTS))) == EXPECTED
    assert (
        liked(read_tables([("user", "items"), *((e["user_id"], json.dumps(e["items"])) for e in EVENTS)]))
        == EXPECTED
    )


@pytest.mark.parametrize("basket", ['["a", "b"]', "['a', 'b']", "a|b", "{a,b}"])
def test_a_basket_of_ids_is_one_order(basket):
    result = read_tables([("user", "products"), ("u", basket), ("v", "a")])
    assert (liked(result), len(set(result[0].events.values["order"]))) == (EXPECTED, 2)


def test_an_item_at_either_of_two_places_and_only_in_late_rows():
    pages = [{"userId": "w", "type": "page", "properties": {"path": "/"}}] * 1100
    viewed = {"userId": "v", "type": "track", "event": "Product Viewed", "properties": {"product_id": "a"}}
    refunded = viewed | {
        "userId": "u",
        "event": "Order Refunded",
        "properties": {"products": [{"product_id": "a"}, {"product_id": "b"}]},
    }
    assert liked(read(write("log.jsonl", json_lines(*pages, viewed, refunded)))) == {
        "u": {"a": 0, "b": 0},
        "v": {"a": 1},
    }


def test_mongodbs_wrapped_values():
    row = {
        "user": {"$oid": "65a1"},
        "product": {"$oid": "65b2"},
        "createdAt": {"$date": {"$numberLong": "1704067200000"}},
    }
    result = read(write("log.json", json_lines(row, row)))
    assert (liked(result), result[0].histories.times.tolist()) == (
        {"65a1": {"65b2": 1}},
        [1704067200 * 10**6],
    )


def test_an_object_is_never_an_id():
    with pytest.raises(DataError, match=r"no item column.*item.colour"):
        read(write("log.jsonl", json_lines({"user": "u", "item": {"colour": "red", "size": 2}})))
    with pytest.raises(DataError, match="is a list or an object"):
        read_tables([("user", "item"), ("u", "{'id': 1}"), ("u", "{'id': 2}")])


@pytest.mark.parametrize("orient", ["columns", "records", "index", "split", "table"])
def test_every_form_that_pandas_writes(orient):
    pd.DataFrame({"user_id": list("uuv"), "item_id": list("aba")}).to_json(
        "log.json", orient=orient, indent=1
    )
    assert liked(read("log.json")) == EXPECTED


def test_an_apis_answer():
    assert liked(read(write("log.json", json.dumps({"next": None, "orders": EVENTS})))) == EXPECTED
