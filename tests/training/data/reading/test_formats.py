"""Every form of the same data gives the clean files' result."""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.read import read
from sagerec_training.data.reading.settings import DataSettings
from tests.training.data.reading.shop import (
    ITEMS,
    ORDERS,
    as_csv,
    facts,
    fingerprint,
    history,
    note,
    read_tables,
    write,
)


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def json_lines(rows):
    return "".join(json.dumps(record) + "\n" for record in records(rows))


def colons(rows):
    return "".join("::".join(map(str, row)) + "\n" for row in rows[1:])


def german(rows):
    spelled = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in r] for r in rows]
    return as_csv(spelled, delimiter=";", lineterminator="\r\n")


def parquet(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records(rows)), stream)
    return stream.getvalue()


def workbook(rows):
    def typed(cell):
        if isinstance(cell, int) and cell > 1e9:
            return datetime.fromtimestamp(cell, UTC).replace(tzinfo=None)
        return int(cell) if cell in ("7", "12") else cell

    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Data")
    for row in [["Export of 1 May"], [], *rows]:
        sheet.append([typed(cell) for cell in row])
    book.save(stream)
    return stream.getvalue()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


FORMS = {
    "reversed.csv": lambda rows: [rows[0], *rows[:0:-1]],
    "columns-reversed.csv": lambda rows: [row[::-1] for row in rows],
    "quoted.csv": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "backslashes.csv": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "tabs.tsv": lambda rows: as_csv(rows, delimiter="\t"),
    "pipes.txt": lambda rows: as_csv(rows, delimiter="|"),
    "packed.csv.gz": lambda rows: gzip.compress(as_csv(rows).encode()),
    "packed.zip": lambda rows: zipped({"a/export.csv": as_csv(rows), "__MACOSX/a/._export.csv": "\0"}),
    "it's [1].parquet": parquet,
    "lines.jsonl": json_lines,
    "lines.jsonl.gz": lambda rows: gzip.compress(json_lines(rows).encode("utf-8-sig")),
    "array.json": lambda rows: json.dumps(records(rows), indent=2),
    "book.xlsx": workbook,
    "utf8.dat": colons,
    "windows.dat": lambda rows: colons(rows).encode("cp1252"),
    "semicolons.csv": german,
    "mark.csv": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "utf16.txt": lambda rows: as_csv(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf16-big.csv": lambda rows: ("\ufeff" + as_csv(rows)).encode("utf-16-be"),
    "cp1252.csv": lambda rows: german(rows).encode("cp1252"),
    "old-mac.csv": lambda rows: as_csv(rows, lineterminator="\r"),
    "mixed-ends.csv": lambda rows: as_csv(rows).replace("\n", "\r\n", 3).rstrip(),
    "titled.csv": lambda rows: "sep=;\nItems;;\nMade on 1 May, 2024\n\n" + german(rows),
    "empty-rows.csv": lambda rows: as_csv(rows).replace("\n", "\n\n,,\n  \n"),
    "padded.csv": lambda rows: [[f"  {cell}\u00a0\t" for cell in row] for row in rows],
    "indexed.csv": lambda rows: [(number or "", *row, "") for number, row in enumerate(rows)],
    "joined.csv": lambda rows: as_csv(rows[:3]) + as_csv([rows[0], *rows[3:]]),
    "short-rows.csv": lambda rows: as_csv(rows).replace(",\n", "\n"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_the_clean_result(name, clean):
    log, items = write(f"log/{name}", FORMS[name](ORDERS)), write(f"items/{name}", FORMS[name](ITEMS))
    assert fingerprint(read(log, items)) == clean


def test_the_clean_result_is_right():
    dataset, report = read_tables(ORDERS, ITEMS)
    assert facts(dataset, "titles") == {id: title for id, title, _ in ITEMS[1:]}
    assert facts(dataset, "genres")["A-3"] == ["Hot", "Food"]
    for user in dataset.user_ids:
        rows = sorted((row for row in ORDERS if row[0] == user), key=lambda row: row[3])
        assert history(dataset, user) == [row[1] for row in rows]
        assert history(dataset, user, dataset.histories.weights) == {row[1]: row[2] >= 3 for row in rows}
    assert (report.users, report.items, report.interactions, report.notes) == (8, 5, 24, [])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_data_frames(frame, clean):
    log = [row | {"rating": float(row["rating"])} for row in records(ORDERS)]
    log = [row | {"timestamp": datetime.fromtimestamp(row["timestamp"], UTC)} for row in log]
    items = [row | {"genres": row["genres"].split("|")} for row in records(ITEMS)]
    assert fingerprint(read(frame(log), frame(items))) == clean


def test_whole_numbers_that_pandas_made_floats_are_spelled_whole():
    dataset, report = read(pd.DataFrame({"user": [1, None, 2], "item": [10, 10, 123456789012.0]}))
    assert (set(dataset.user_ids), set(dataset.item_ids)) == ({"1", "2"}, {"10", "123456789012"})
    assert note(report, "no user") == (1, ["the data frame, row 2"])


@pytest.mark.parametrize(
    "data", ["shop", "shop/**/*.*", ["shop/days", "shop/products.csv", "shop/days/1.csv"]]
)
def test_daily_files_in_any_mix_of_forms(data, clean):
    write("shop/days/1.csv", ORDERS[:10])
    write("shop/days/2.csv", [row[::-1] for row in [ORDERS[0], *ORDERS[10:20]]])
    write("shop/days/3.parquet", parquet([ORDERS[0], *ORDERS[20:]]))
    write("shop/days/4.csv", ORDERS[:1])
    write("shop/days/5.csv", "")
    write("shop/days/_SUCCESS", "")
    write("shop/products.csv", ITEMS)
    assert fingerprint(read(data)) == clean


def test_a_catalogue_in_the_logs_folder_is_not_read_as_interactions(clean):
    write("shop/1.csv", ORDERS)
    assert fingerprint(read("shop", write("shop/range.csv", ITEMS))) == clean


def test_titles_and_genres_in_the_log_itself(clean):
    items = {row[0]: row[1:] for row in ITEMS}
    assert fingerprint(read_tables([row + items[row[1]] for row in ORDERS])) == clean


FILMS = [("1", "Misérables, Les (1995)", "Drama|Musical"), ("2", '"Heat": Part 2 (1995)', "Action")]
RATINGS = [("1", "1", 5, 978300760), ("1", "2", 1, 978300761), ("2", "2", 4, 978300762)]
FLAGS = {"1": "0000000010001000000", "2": "0100000000000000000"}
MOVIELENS = {
    "100k": {
        "u.data": as_csv(RATINGS, delimiter="\t"),
        "u.item": "".join(
            f"{id}|{title}|01-Jan-1995||http://a|{'|'.join(FLAGS[id])}\n" for id, title, _ in FILMS
        ).encode("latin-1"),
        "u1.base": "1\t1\t5\t1\n",
    },
    "1m": {
        "ratings.dat": colons([(), *RATINGS]),
        "movies.dat": colons([(), *FILMS]).encode("latin-1"),
        "users.dat": "1::F::1::10::48067\n",
    },
    "10m": {
        "ratings.dat": colons([(), *RATINGS]),
        "movies.dat": colons([(), *FILMS]),
        "tags.dat": "7::1::sad, book, long::1215184630\n",
    },
    "20m": {
        "ratings.csv": as_csv([("userId", "movieId", "rating", "timestamp"), *RATINGS]),
        "movies.csv": as_csv([("movieId", "title", "genres"), *FILMS]),
        "tags.csv": 'userId,movieId,tag,timestamp\n7,1,"sad, book, long",1215184630\n',
        "links.csv": "movieId,imdbId\n1,2\n",
    },
}


@pytest.mark.parametrize("edition", MOVIELENS)
def test_movielens_folders_and_zips(edition):
    files = {f"ml-{edition}/{name}": content for name, content in MOVIELENS[edition].items()}
    for name, content in files.items():
        write(name, content)
    dataset, _ = result = read(f"ml-{edition}")
    assert facts(dataset, "titles") == {id: title for id, title, _ in FILMS}
    assert facts(dataset, "genres") == {"1": ["Drama", "Musical"], "2": ["Action"]}
    assert facts(dataset, "tags")["1"] == (["sad, book, long"] if edition in ("10m", "20m") else [])
    assert history(dataset, "1", dataset.histories.weights) == {"1": 1, "2": 0}
    assert history(dataset, "1") == ["1", "2"]
    assert fingerprint(read(write("ml.zip", zipped(files)))) == fingerprint(result)


@pytest.mark.parametrize("name", ["quoted.csv", "tabs.tsv", "it's [1].parquet", "lines.jsonl", "array.json"])
def test_ids_stay_as_spelled(name):
    ids = ["007", "7", "7.0", "1e3", "NA", "null", "kg/s", "a b", "é", "12345678901234567890", "2024-1-1"]
    dataset, _ = read(write(name, FORMS[name]([("user_id", "item_id"), *zip(ids, ids, strict=True)])))
    assert {user: history(dataset, user) for user in dataset.user_ids} == {id: [id] for id in ids}


LETTERS = st.characters(codec="utf-8", exclude_characters="\0\r\ufeff") | st.sampled_from("\"',;|\\\n\t :")
CELLS = st.text(LETTERS, min_size=1, max_size=12).filter(lambda text: text == text.strip())


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    titles=st.dictionaries(CELLS, CELLS, min_size=1, max_size=8),
    name=st.sampled_from(["reversed.csv", "tabs.tsv", "utf16.txt", "lines.jsonl", "it's [1].parquet"]),
)
def test_any_ids_and_titles_come_back(titles, name):
    rows = [("user_id", "item_id", "title"), *((id, id, title) for id, title in titles.items())]
    dataset, _ = read(write(name, FORMS[name](rows)))
    assert facts(dataset, "titles") == titles
    assert {user: history(dataset, user) for user in dataset.user_ids} == {id: [id] for id in titles}


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Amélie", "utf-8"),
        ("Mug™ 20°", "utf-8"),
        ("Amélie", "cp1252"),
        ("Größe “XL”", "cp1252"),
        ("千と千尋の神隠し", "cp932"),
        ("살인의 추억", "cp949"),
    ],
)
def test_one_line_that_is_not_ascii_after_many_that_are(title, encoding):
    text = "user,item,title\n" + f"u,a,{'x' * 1000}\n" * 1100 + f"u,b,{title}\n"
    assert facts(read_tables(text.encode(encoding))[0], "titles")["b"] == title


def test_an_unusual_encoding_needs_its_option():
    text = "user,item,title\nu,a,Мастер и Маргарита\n".encode("cp1251")
    with pytest.raises(DataError, match="--encoding"):
        read_tables(text)
    assert facts(read_tables(text, encoding="cp1251")[0], "titles") == {"a": "Мастер и Маргарита"}
    with pytest.raises(ValueError, match="no known encoding"):
        DataSettings(encoding="cyrilic")


def test_a_guessed_encoding_is_shown():
    _, report = read_tables("user,item,title\nu,a,Tea\nu,b,Café\n".encode("cp1252"))
    assert "    log.csv, line 3: u,b,Café" in report.lines()


def test_two_encodings_in_one_file_are_refused():
    with pytest.raises(DataError, match=r"line 3.*--encoding"):
        read_tables("user,item,title\nu,a,Crème brûlée\n".encode() + "u,b,Café\n".encode("cp1252"))


def test_a_tab_separated_file_need_not_quote():
    dataset, _ = read_tables('user\titem\ttitle\nu\ta\t"Weird" Al\nu\tb\t"Open\nu\tc\tPlain\n')
    assert facts(dataset, "titles") == {"a": '"Weird" Al', "b": '"Open', "c": "Plain"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no interactions in a.csv"),
        ("a.csv", "user,item\n", "no interactions in a.csv"),
        ("a.csv", "user,item\n,1\n", "rows with no user: 1"),
        ("a.csv", 'user,item\n1,a\n2,"b\n3,c\n', "a.csv, line 3: a quote is not closed"),
        ("a.csv", f"user,item\n1,a\n2,{'b' * 3_000_000}\n", "a.csv, line 3: the row is longer"),
        ("a.csv", bytes(range(256)), "a.csv is not"),
        ("a.csv.gz", gzip.compress(as_csv(ORDERS).encode())[:-20], "a.csv.gz can't be read"),
        ("a.parquet", "user,item\n1,2\n", "a.parquet can't be read"),
        ("a.xlsx", "user,item\n1,2\n", "a.xlsx can't be read"),
        ("a.jsonl", "user,item\n1,2\n", "a.jsonl holds neither"),
        ("a.zip", "user,item\n1,2\n", "a.zip can't be unpacked"),
        ("a.zip", zipped({"photo.png": ""}), "Found no tables in a.zip"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(name, content, message):
    with pytest.raises(DataError, match=message):
        read(write(name, content))


def test_a_missing_file():
    with pytest.raises(DataError, match=r"no file or folder 'days/\*.csv'"):
        read("days/*.csv")


def test_quotes_that_happen_to_pair_up_swallow_no_lines():
    dataset, _ = read_tables('user\titem\tnote\nu\ta\t"Open\nu\tb\tPlain\nu\tc\tSingle 12"\n')
    assert set(dataset.item_ids) == set("abc")


def test_spaces_between_columns():
    assert history(read_tables("user_id  item_id time\n 1      10      2\n 1      11      1\n")[0], "1") == [
        "11",
        "10",
    ]
    with pytest.raises(DataError, match="no separator was found"):
        read_tables("user~item\n1~2\n")


def test_a_line_of_utf8_that_is_longer_than_the_encodings_sample():
    rows = [{"user": "é" * 200, "item": "è"}] * 6000
    for padding in ("", " "):
        text = padding + json.dumps(rows, ensure_ascii=False)
        assert list(read(write("log.json", text))[0].item_ids) == ["è"]
