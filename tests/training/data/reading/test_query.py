"""--query and --items-query."""

import pytest

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import facts, json_lines, liked, read, read_tables, write

LOG = "Export of May\nwer;was;preis;plz\nu;007;9.5;10\nu;008;10;20\nv;009;100;10\n"


@pytest.mark.parametrize(
    "condition", ["preis < 50", "plz like '2%' or wer = 'u';", "wer != 'v' -- not staff"]
)
def test_a_query_sees_the_files_as_parsed(condition):
    assert liked(
        read_tables(LOG, query=f"SELECT wer AS user_id, was AS item_id FROM data WHERE {condition}")
    ) == {"u": {"007": 1, "008": 1}}


def test_several_files_nested_values_and_folders():
    write("log/shop=de/0.jsonl", json_lines({"who": "u", "lines": [{"ref": "a"}, {"ref": "b"}]}))
    write("log/shop=fr/0.jsonl", json_lines({"who": "v", "lines": [{"ref": "a"}]}))
    query = "select shop || who as user_id, unnest(lines).ref as item_id from data"
    assert liked(read("log", None, DataSettings(query=query))) == {"deu": {"a": 1, "b": 1}, "frv": {"a": 1}}


def test_a_query_makes_the_catalogue():
    query = "select nr as item_id, upper(text) as title, lager > 0 as available from data"
    dataset, _ = read_tables("user,item\nu,1\n", "nr,text,lager\n1,tea,3\n2,pot,0\n", items_query=query)
    assert (facts(dataset, "titles"), int(dataset.items.available.sum())) == ({"1": "TEA", "2": "POT"}, 1)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select kunde from data", "kunde.*columns of data are: wer, was"),
        ("selct 1", "syntax error"),
        ("copy data to 'out.csv'", "takes one SELECT"),
        ("select 1; select 2", "takes one SELECT"),
        ("select wer as user, was as item from data where false", "query gives no rows"),
    ],
)
def test_a_wrong_query_is_explained(query, message):
    with pytest.raises(DataError, match=message):
        read_tables(LOG, query=query)
