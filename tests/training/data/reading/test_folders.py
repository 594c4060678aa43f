"""Folders as data lakes and libraries write them."""

import bz2
import gzip
import lzma
from datetime import UTC, datetime

import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import facts, history, liked, read, said, write
from tests.training.data.reading.test_formats import parquet


def test_parts_are_known_by_their_first_bytes_and_other_files_are_named():
    write("out/000000_0", parquet([("user", "item"), ("u", "a")]))
    write("out/part-00001", gzip.compress(b'{"user": "u", "item": "b"}\n'))
    write("out/2.csv.bz2", bz2.compress(b"user,item\nu,c\n"))
    write("out/3.csv.xz", lzma.compress(b"user,item\nu,d\n"))
    write("out/notes.docx", "")
    result = read("out")
    assert set(liked(result)["u"]) == set("abcd")
    assert "Files passed over (1): out/notes.docx." in said(result)


@pytest.mark.parametrize(
    ("mark", "name"), [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")]
)
@pytest.mark.parametrize("given", ["table", "table/**/*.parquet"])
def test_a_table_that_keeps_deleted_rows_is_refused(mark, name, given):
    write("table/data/day=1/old.parquet", parquet([("user", "item"), ("erased", "a")]))
    write(f"table/{mark}", "{}")
    with pytest.raises(DataError, match=f"{name}.*current rows"):
        read(given)


def test_a_format_that_is_not_read_is_named():
    with pytest.raises(DataError, match="format of Avro"):
        read(write("part", b"Obj\x01\x04"))


def test_a_files_own_column_wins_over_its_folders():
    write("log/date=2024-03-01/action=refund/0.csv", "user,item,date\nu,a,2024-03-01 09:00\n")
    write("log/date=2024-03-01/action=purchase/0.csv", "user,item,date\nu,b,2024-03-01 10:00\n")
    result = dataset, _ = read("log")
    assert liked(result) == {"u": {"a": 0, "b": 1}}
    assert (
        history(dataset, "u", dataset.histories.times)["b"]
        == datetime(2024, 3, 1, 10, tzinfo=UTC).timestamp() * 1e6
    )


def test_year_month_and_day_make_one_date_and_no_year_of_an_item():
    write("log/year=2024/month=1/day=31/0.parquet", parquet([("user", "item", "title"), ("u", "jan", "Tea")]))
    write("log/year=2024/month=2/day=1/0.parquet", parquet([("user", "item", "title"), ("u", "feb", "Pot")]))
    write("log.csv", "user,item,title,year,month,day\nu,feb,Pot,2024,2,1\nu,jan,Tea,2024,Jan,31\n")
    for dataset, _ in map(read, ("log", "log.csv")):
        assert (history(dataset, "u"), facts(dataset, "titles")) == (
            ["jan", "feb"],
            {"jan": "Tea", "feb": "Pot"},
        )


def test_recboles_atomic_files():
    write("ml/ml.inter", "user_id:token\titem_id:token\trating:float\n1\t7\t5\n1\t8\t1\n")
    write("ml/ml.item", "item_id:token\tmovie_title:token_seq\tgenre:token_seq\n7\tBig Fish\tDrama Fantasy\n")
    write("ml/ml.user", "user_id:token\tage:token\n1\t24\n")
    result = read("ml")
    assert liked(result) == {"1": {"7": 1, "8": 0}}
    assert (facts(result[0], "titles")["7"], facts(result[0], "genres")["7"]) == (
        "Big Fish",
        ["Drama", "Fantasy"],
    )
