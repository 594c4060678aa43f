"""Genres and tags, however a cell spells them."""

import pytest

from sagerec_training.data.reading.lists import bracketed_list
from tests.training.data.reading.shop import facts, read_tables, said


def genres(*cells, **options):
    result = read_tables("user,item\nu,0\n", [("item", "categories"), *enumerate(cells)], **options)
    return [facts(result[0], "genres")[str(at)] for at in range(len(cells))]


@pytest.mark.parametrize(
    "cell",
    [
        '["Kids\' Film", "War"]',
        "[\"Kids' Film\" 'War']",
        "[['Kids\\' Film'], ['War']]",
        "[{'id': 1, 'name': \"Kids' Film\"}, {'id': 2, 'name': 'War'}]",
        '{"Kids\' Film",War}',
        '{"Kids\' Film": 12, "War": 3}',
        'c("Kids\' Film", "War")',
        "[Kids' Film, War]",
        "WrappedArray(Kids' Film, War)",
        "array([\"Kids' Film\", 'War'], dtype=object)",
    ],
)
def test_a_list_in_brackets(cell):
    assert bracketed_list(cell) == ["Kids' Film", "War"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Hot, Tea", "Tea"], [["Hot", "Tea"], ["Tea"]]),
        (["Hot;Tea", "Toys &amp; Games"], [["Hot", "Tea"], ["Toys & Games"]]),
        (["Hot,Tea"], [["Hot", "Tea"]]),
        (["Hot, Tea|Tea", "Hot"], [["Hot, Tea", "Tea"], ["Hot"]]),
        (["Toys, Games & Hobbies, Sale", "Sale"], [["Toys, Games & Hobbies", "Sale"], ["Sale"]]),
        (["Hot\\, cold, Tea", "Tea"], [["Hot, cold", "Tea"], ["Tea"]]),
        (["Home > Tea, Sale", "Sale"], [["Home", "Home > Tea", "Sale"], ["Sale"]]),
        (["Tea, Jam & Pie > Hot"], [["Tea, Jam & Pie", "Tea, Jam & Pie > Hot"]]),
        (["Beer, Wine, Cider and Gin", "Tea"], [["Beer, Wine, Cider and Gin"], ["Tea"]]),
        (["Comedy, Kids", "Gore, Horror"], [["Comedy", "Kids"], ["Gore", "Horror"]]),
        (["Hot, Tea", "Tea, Odd; rare"], [["Hot", "Tea"], ["Tea", "Odd; rare"]]),
        (["Tea, Jam & Pie; Hot", "Tea, Jam & Pie"], [["Tea, Jam & Pie", "Hot"], ["Tea, Jam & Pie"]]),
        (["Hot / Tea", "Tea"], [["Hot", "Tea"], ["Tea"]]),
        (["Rock", "Rock/Pop"], [["Rock"], ["Rock/Pop"]]),
        (["Default/Men/Tops,Default/Sale"], [["Men", "Men > Tops", "Sale"]]),
        (["Action/Adventure", "[18+] Horror", "(not set)"], [["Action/Adventure"], ["[18+] Horror"], []]),
    ],
)
def test_the_whole_column_settles_the_separator(cells, expected):
    assert genres(*cells) == expected


def test_the_option_overrides_it():
    assert genres("Hot / Tea, green", genre_separator="/") == [["Hot", "Tea, green"]]
    assert genres("Hot, Tea", genre_separator=",") == [["Hot", "Tea"]]


def test_levels_in_columns_of_their_own_and_the_commonest_in_the_report():
    result = read_tables("user,item\nu,a\n", "ITEM_ID,CATEGORY_L1,CATEGORY_L2\na,Home,Tea\nb,Home,\n")
    assert facts(result[0], "genres") == {"a": ["Home", "Tea"], "b": ["Home"]}
    assert "Home (2), Tea (1)" in said(result)
