"""Ids that tools respell, placeholders, and rows that are no data."""

from decimal import Decimal

import pyarrow as pa
import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import facts, liked, note, read, read_tables, write

OTHERS = "".join(f"u{user},i{user % 7}\n" for user in range(40))


def test_ids_that_all_end_in_point_zero_are_whole():
    files = [write("1.csv", "user,item\n1,7\n"), write("2.csv", "user,item\n1.0,7.0\n,8.0\n1.0,9.0\n")]
    assert liked(read(files)) == {"1": {"7": 1, "9": 1}}
    assert set(read_tables("user,item\nu,7\nu,7.0\n")[0].item_ids) == {"7", "7.0"}
    decimals = pa.array([Decimal(7)], pa.decimal128(38, 10))
    assert liked(read(pa.table({"user": decimals, "item": decimals}))) == {"7": {"7": 1}}


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(DataError, match=r"line 2: '5,01235E\+12' is in scientific notation.*as text"):
        read_tables("user;ean\nu;5,01235E+12\nv;5,01235E+12\nv;12\n")
    assert "1e3" in read_tables(f"user,item\n{OTHERS}u,1e3\n")[0].item_ids


def test_an_id_guarded_for_a_spreadsheet():
    assert liked(read_tables('user,isbn\nu,"=""0071"""\n')) == {"u": {"0071": 1}}


def test_missing_values_of_databases_are_no_ids():
    nulls = "NULL,i1\n" * 9
    result = read_tables(f"user,item\n{OTHERS}{nulls}\\N,i2\nu1,(not set)\n")
    assert (len(result[0].user_ids), len(result[0].item_ids), note(result[1], "no user")[0]) == (40, 7, 10)


def test_null_stays_an_id_where_it_is_usual_or_listed():
    assert "NULL" in read_tables(f"user,item\n{OTHERS}NULL,i1\n")[0].user_ids
    log = "user,item\nu,NULL\nv,NULL\nv,a\n"
    assert "NULL" not in read_tables(log)[0].item_ids
    assert liked(read_tables(log, "item,title\nNULL,An album\na,Another\n"))["u"] == {"NULL": 1}


@pytest.mark.parametrize(
    "footer", ["Total,,59", "Grand total,2 products,59", "```", "(2 rows)", "Exported on 3 May"]
)
def test_a_catalogues_footer_is_no_item(footer):
    dataset, report = read_tables("user,sku\nu,a\n", f"sku,title,price\na,Tea,50\nb,,9\n{footer}\n")
    assert (set(dataset.item_ids), note(report, "footers")) == ({"a", "b"}, (1, ["catalogue.csv, line 4"]))


def test_a_logs_footer_is_no_interaction():
    assert liked(read_tables("user,item,qty\nu,10,1\nu,11,2\nTotal,21,3\n")) == {"u": {"10": 1, "11": 1}}


def test_a_row_with_a_usual_word_is_no_header():
    dataset, _ = read_tables(
        "user,item\nu,k1\nu,k2\n", "nummer,name,type\nk1,Up,Short\nk2,Heat,Movie\nk3,Her,Movie\n"
    )
    assert facts(dataset, "titles") == {"k1": "Up", "k2": "Heat", "k3": "Her"}


def test_a_header_above_columns_given_by_number():
    by_number = {"user_column": "1", "item_column": "2"}
    assert liked(read_tables("user_id,item_id\nu,a\n", **by_number)) == {"u": {"a": 1}}
    assert note(read_tables("wer,was\nu,a\nu,b\n", **by_number)[1], "may be headers") == (
        1,
        ["log.csv, line 1"],
    )
