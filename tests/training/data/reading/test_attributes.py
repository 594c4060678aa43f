"""Typed attributes, availability, and numbers as spreadsheets write them."""

import pytest
from pydantic import ValidationError

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.numbers import read_numbers
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, note, read_tables, said

LOG = "user,item\nu,0\n"


def attribute(dataset, name):
    column = dataset.items.attributes[name]
    return column.type, [value for _, value in sorted(zip(dataset.item_ids, column.values, strict=True))]


@pytest.mark.parametrize(
    "column",
    [
        {"$1,299.50": 1299.5, "$9": 9, "($5.00)": -5, "-$2": -2, "15.00 USD": 15, "1,000": 1000},
        {"1.299,50 €": 1299.5, "1.299": 1299, "0,5": 0.5, "12,-": 12, "1\u202f000,00 zł": 1000},
        {"0,125": 0.125, "1,250": 1.25},
        {"1.250": 1.25, "3": 3, "1e-3": 0.001},
        {"¥1,200": 1200, "CHF 1'299.00": 1299, "₹1,23,456": 123456, "\u22123": -3},
        {"1.2.3": None, "01.02.2024": None, "ABC123": None, "1e999": None, "10-20": None},
    ],
)
def test_numbers(column):
    assert read_numbers(column) == column


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("price", ["9,50 €", "", "on request", "1.299 €"], ("number", [9.5, None, None, 1299])),
        ("size", ["38", "40", "XL"], ("text", ["38", "40", "XL"])),
        ("zip", ["01234", "98765"], ("text", ["01234", "98765"])),
        ("organic", ["TRUE", "no", "n/a"], ("boolean", [True, False, None])),
        ("stock", ["1", "0"], ("number", [1, 0])),
        ("brand", ["Acme, Inc.", "Acme", "NA"], ("text", ["Acme, Inc.", "Acme", "NA"])),
        ("countries", ["DE, FR", "DE"], ("list", [("DE", "FR"), ("DE",)])),
        ("market", ['["DE"]', "[]"], ("list", [("DE",), None])),
        ("size:text", ["38"], ("text", ["38"])),
    ],
)
def test_the_whole_column_settles_the_type(name, cells, expected):
    column = name.partition(":")[0]
    dataset, _ = read_tables(LOG, [("item", column), *enumerate(cells)], attributes=name)
    assert attribute(dataset, column) == expected


def test_among_the_interactions_the_latest_value_counts():
    log = "user,item,time,UnitPrice\nu,a,3,\nu,a,2,2.5\nu,a,1,9\nu,b,1,4\n"
    assert attribute(read_tables(log, attributes="price")[0], "price") == ("number", [2.5, 4])


def test_none_is_taken_unasked_but_the_report_suggests_them():
    items = "item,title,Our Brand,Cost per item,Image URL,category\n0,Tea,Acme,1,http://x,Hot\n"
    result = read_tables(LOG, items)
    assert not result[0].items.attributes
    assert "--attributes 'Our Brand'\n" in said(result)
    dataset, _ = read_tables(LOG, items, attributes="Our Brand,kind=category")
    assert (attribute(dataset, "our_brand"), attribute(dataset, "kind")) == (
        ("text", ["Acme"]),
        ("text", ["Hot"]),
    )
    assert facts(dataset, "genres") == {"0": ["Hot"]}


def test_a_wrong_attribute_is_refused():
    with pytest.raises(DataError, match=r"--attributes names 'prize'.*title, price"):
        read_tables(LOG, "item,title,price\n0,Tea,1\n", attributes="prize")
    with pytest.raises(ValidationError, match="can't be an attribute's name"):
        DataSettings(attributes="year")


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("Published", ["TRUE", "false", ""], [True, False, True]),
        ("Published", ["1", "-1", "0"], [True, False, False]),
        ("In stock?", ["12", "0", "backorder"], [True, False, True]),
        ("availability", ["in stock", "https://schema.org/OutOfStock", "preorder"], [True, False, True]),
        ("Status", ["active", "draft", "archived"], [True, False, False]),
        ("IsHidden", ["false", "true", ""], [True, False, True]),
        ("published", ["1995", "0", "2001"], [True, True, True]),
        ("status", ["Released", "Rumored", "Released"], [True, True, True]),
    ],
)
def test_availability(column, cells, expected):
    dataset, report = read_tables(
        LOG, [("item", "title", column), *((at, "x", cell) for at, cell in enumerate(cells))]
    )
    assert [bool(dataset.items.available[dataset.item_ids.row(id)]) for id in "012"] == expected
    assert all(expected) or note(report, "unavailable")[0] == expected.count(False)


def test_a_column_that_hides_everything_is_refused():
    with pytest.raises(DataError, match='--available-column ""'):
        read_tables(LOG, "item,title,active\n0,Tea,0\n")
    assert read_tables(LOG, "item,title,active\n0,Tea,0\n", available_column="")[0].items.available.all()
