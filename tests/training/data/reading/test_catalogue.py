import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sagerec_index.schema.errors import DataError
from tests.training.data.reading.shop import facts, note, read_tables, write

LOG = "user,item\nu,a\nu,b\n"


def test_every_listed_item_is_kept_and_missing_ones_are_added():
    dataset, report = read_tables(LOG, "item_id,title\nfirst,1\na,A\nlast,3\n")
    assert facts(dataset, "titles") == {"first": "1", "a": "A", "last": "3", "b": ""}
    assert note(report, "catalogue lacks") == (1, ["log.csv, line 3"])


def test_a_catalogue_that_shares_no_id_is_refused():
    with pytest.raises(DataError, match=r"share no item id.*line 2: '7'.*line 2: '007'"):
        read_tables("user,item\nu,007\n", "item,title\n7,Tea\n")


def test_genres_keep_their_order_and_ignore_case():
    genres = [
        "Sci-Fi| Action |sci-fi",
        "action|Sci-Fi||",
        "(no genres listed)",
        "Action",
        "['Home, Garden', 'x']",
    ]
    dataset, _ = read_tables(LOG, [("item", "genres"), *zip("abcde", genres, strict=True)])
    assert facts(dataset, "genres") == {
        "a": ["Sci-Fi", "Action"],
        "b": ["Action", "Sci-Fi"],
        "c": [],
        "d": ["Action"],
        "e": ["Home, Garden", "x"],
    }


@pytest.mark.parametrize("direction", [1, -1])
def test_rows_that_repeat_an_id_are_merged(direction):
    rows = [("a", "Tea", "Hot"), ("a", "Tea", "Drinks"), ("a", "Tae", "Hot"), ("a", "", "")][::direction]
    dataset, report = read_tables(LOG, [("item", "title", "genre"), *rows])
    assert (facts(dataset, "titles")["a"], facts(dataset, "genres")["a"]) == ("Tea", ["Hot", "Drinks"])
    assert note(report, "repeat an id")[0] == 3


def test_the_log_fills_only_what_the_catalogue_leaves_empty():
    dataset, _ = read_tables("user,item,product name\nu,a,Old\nu,b,Bun\n", "item,title\na,New\nb,\n")
    assert facts(dataset, "titles") == {"a": "New", "b": "Bun"}


def test_a_reviews_title_is_not_the_items():
    log = "user,item,title\nu,a,Loved it\nv,a,Broke in a week\nw,a,Fine\n"
    dataset, report = read_tables(log)
    assert facts(dataset, "titles") == {"a": ""}
    assert any("--title-column" in line for line in report.lines())
    assert facts(read_tables(log, title_column="title")[0], "titles") == {"a": "Broke in a week"}


def test_descriptions_and_years():
    items = "item,title,year,description\na,Heat,1995.0,A heist.\nb,Up (2009),2010,\n"
    dataset, _ = read_tables(LOG, items)
    assert facts(dataset, "titles") == {"a": "Heat (1995)", "b": "Up (2009)"}
    assert facts(dataset, "descriptions") == {"a": "A heist.", "b": ""}


def test_a_tills_description_serves_as_a_title():
    dataset, _ = read_tables("CustomerID,StockCode,Description\n1,85123A,WHITE LANTERN\n")
    assert facts(dataset, "titles") == {"85123A": "WHITE LANTERN"}


def test_tags_from_a_column_and_a_file_with_the_most_used_first():
    tags = write(
        "labels.csv", "user,item,tag\nu,a,Pixar\nv,a,pixar\nu,b,pixar\nw,a,fun\nx,a,Pixar\nu,gone,old\n"
    )
    dataset, report = read_tables(LOG, 'item,tags\na,"toys, fun"\nb,\n', tags_file=tags)
    assert facts(dataset, "tags") == {"a": ["pixar", "fun", "toys"], "b": ["pixar"]}
    assert note(report, "unknown items") == (1, ["labels.csv, line 7"])


@pytest.mark.parametrize("content", ["", "item,tag\n"])
def test_a_tags_file_may_be_empty(content):
    dataset, _ = read_tables(LOG, tags_file=write("labels.csv", content))
    assert facts(dataset, "tags") == {"a": [], "b": []}


VECTORS = {
    "wide.csv": ",item_id,0,1\n0,gone,9,9\n1,b,0.5,-2\n",
    "german.csv": "id;x;y\ngone;9;9\nb;0,5;-2\n",
    "lists.csv": 'id,title,embedding\nb,Bun,"[0.5, -2]"\ngone,,"[9, 9]"\n',
    "lists.jsonl": '{"id": "gone", "clip": [9, 9]}\n{"id": "b", "clip": [0.5, -2]}\n',
    "lists.parquet": None,
}


@pytest.mark.parametrize("name", VECTORS)
def test_vectors_follow_their_ids(name):
    if VECTORS[name] is None:
        pq.write_table(pa.table({"item_id": ["gone", "b"], "vector": [[9.0, 9.0], [0.5, -2.0]]}), name)
    else:
        write(name, VECTORS[name])
    dataset, report = read_tables(LOG, vectors_file=name)
    assert facts(dataset, "vectors") == {"a": [0, 0], "b": [0.5, -2]}
    assert dataset.items.vectors.dtype == "float32"
    assert note(report, "unknown items")[0] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x,y\na,1,2\nb,1,nan\n", "line 3: 'b' .* not a list of finite numbers"),
        ("id,x,y\na,1,2\nb,1,1e300\n", "line 3: 'b' .* not a list of finite numbers"),
        ("id,x,y\na,1,2\na,1,3\n", "line 3: 'a' .* given twice"),
        ('id,vector\na,"[1, 2]"\nb,[1]\nc,"[3, 4]"\n', "line 3: 'b' .* 2 numbers"),
        ("id,x,y\nz,1,2\n", "share no item id"),
        ("id\na\n", "line 2: 'a' .* not a list"),
    ],
)
def test_bad_vectors_are_refused_with_their_line(content, message):
    with pytest.raises(DataError, match=message):
        read_tables(LOG + "u,c\n", vectors_file=write("vectors.csv", content))


def test_the_key_is_the_column_that_matches():
    log = "user,book_id\nu,1\nu,2\nu,3\n"
    dataset, _ = read_tables(log, "id,book_id,title\n1,900,A\n2,3,B\n3,901,C\n")
    assert facts(dataset, "titles") == {"1": "A", "2": "B", "3": "C"}
    # A catalogue that is merely short keeps its key.
    assert facts(read_tables(log, "rank,book_id,title\n1,3,C\n2,8,X\n3,9,Y\n")[0], "titles")["3"] == "C"


def test_a_catalogue_that_matches_only_by_chance_is_refused():
    log, items = (
        [("user", "item"), *(("u", n) for n in range(100))],
        [("item", "title"), *((n, "x") for n in range(99, 200))],
    )
    with pytest.raises(DataError, match="share only 1 item ids"):
        read_tables(log, items)


def test_the_logs_item_is_the_column_that_the_catalogue_has():
    dataset, _ = read_tables("user,asin,parent_asin\nu,a-red,a\n", "parent_asin,title\na,Tea\n")
    assert facts(dataset, "titles") == {"a": "Tea"}


def test_a_catalogue_that_gives_nothing_is_refused():
    with pytest.raises(DataError, match=r"gives nothing.*item, Bezeichnung.*--title-column"):
        read_tables(LOG, "item,Bezeichnung\na,Tee\n")
    assert len(read_tables(LOG, "item,title\na,\nc,\n")[0].item_ids) == 3


@pytest.mark.parametrize(
    "items",
    [
        "Handle,Title,Product Category,Type,Body (HTML),Variant SKU\n"
        "tee,Tee,,Tops,<p>Soft &amp; thin</p>,a\ntee,,,,,b\ntee,,,,,\n",
        "ID,Type,SKU,Name,Categories,Description,Parent\n"
        "9,variable,,Tee,Tops,Soft & thin,\n10,variation,a,,,,id:9\n11,variation,b,,,,id:9\n",
        "ID,Type,SKU,Name,Categories,Description,Parent\n"
        "a,variable,tee,Tee,Tops,Soft & thin,\nb,variation,tee-m,,,,tee\n",
    ],
)
def test_variants_take_what_they_lack_from_their_product(items):
    dataset, _ = read_tables(LOG, items)
    found = [facts(dataset, column) for column in ("titles", "genres", "descriptions")]
    assert found == [{"a": value, "b": value} for value in ("Tee", ["Tops"], "Soft & thin")]


def test_the_year_is_a_field_of_its_own():
    dataset, _ = read_tables(
        LOG, "item,title,year\na,Drill (1200),2021\nb,,2020\nc,Heat (1995),\nd,Saw (1400),\n"
    )
    assert dict(zip(dataset.item_ids, dataset.items.years.tolist(), strict=True)) == {
        "a": 2021,
        "b": 2020,
        "c": 1995,
        "d": -1,
    }
