import subprocess
import sys
from typing import get_type_hints

import pytest

import sagerec
from sagerec.snapshot import QueryOptions
from sagerec_index.schema.edits import ItemFields
from sagerec_index.schema.requests import Options, RecommendQuery, SimilarQuery


@pytest.fixture
def snapshot(store):
    return sagerec.open_store(store.settings.store)


def test_json_is_what_the_service_sends(cli, store):
    options = ["-k", 3, "--offset", 1, "--genre", "drama", "--genre", "Musical", "--no-strict", "--explain"]
    query = SimilarQuery(item_id="4", k=3, offset=1, genre=["drama", "Musical"], strict=False, explain=True)
    assert cli("similar", 4, "--json", *options).out.encode() == store.open().answer_json(query) + b"\n"


def test_the_table_holds_the_same_list(cli, store):
    rows = cli("similar", 4, "--offset", 2).out.splitlines()[3:]
    listed = enumerate(cli("similar", 4, "--offset", 2, "--json").ids(), 3)
    assert [row.split()[:2] for row in rows] == [[str(rank), id] for rank, id in listed]


def test_a_title_is_matched_and_named(cli, store):
    store.edits.put("toys", ItemFields(title="Toy Story (1995)", genres=["Comedy"]))
    result = cli("similar", "toy sto", "--json")
    assert result.ids() == cli("similar", "toys", "--json").ids()
    assert result.err == "Like Toy Story (1995), id toys\n"


def test_an_id_wins_over_a_title(store):
    store.edits.put("other", ItemFields(title="12 (2007)"))
    store.edits.put("war", ItemFields(title="1917 (2019)"))
    snapshot = sagerec.open_store(store.settings.store)
    assert (snapshot.find(12).id, snapshot.find(1917).id) == ("12", "war")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["zebra"], "no item has the id or title 'zebra'"),
        (["1995"], "no item has the id or title '1995'"),
        ([" "], "no item has the id or title"),
        (["7"], "'7' is hidden"),
        (["1", "--genre", "Horor"], "Horror"),
        (["1", "-k", "0"], "k: Input should be greater than or equal to 1"),
        (["1", "-k", "999", "--offset", "2"], "add up to at most 1000"),
        (["1", "--likeness", "nan"], "likeness"),
        (["1", "--store", "nowhere"], "nowhere holds no model"),
    ],
)
def test_a_bad_query_names_its_cause(cli, store, arguments, cause):
    store.edits.hide("7")
    result = cli("similar", *arguments)
    assert (result.status, result.out) == (1, "")
    assert cause in result.err


def test_titles_stay_text(cli, store):
    store.edits.put("x", ItemFields(title="[/bold] [red]A[/] :smile: \x1b[2J\x9b\nB", genres=["[/]"]))
    for arguments in (["x"], ["1", "--among", "x", "--explain"]):
        assert r"[/bold] [red]A[/] :smile: \x1b[2J\x9b\nB" in cli("similar", *arguments).out


def test_recommend_takes_a_person(cli, store):
    query = RecommendQuery(user_id="u1", like=["2", "nothing"], unlike=["3"], k=4)
    arguments = ["--user-id", "u1", "--like", 2, "--like", "nothing", "--unlike", 3, "-k", 4]
    assert cli("recommend", *arguments, "--json").out.encode() == store.open().answer_json(query) + b"\n"
    assert "unknown or hidden: nothing" in cli("recommend", *arguments).err
    assert "Ranked by: popular" in cli("recommend", "--user-id", "stranger").out


def test_trending_and_rules_are_the_same_in_the_shell_and_in_python(cli, snapshot):
    rules = {"boost": [{"filter": "year < 1990", "factor": 3}], "max_per": {"year": 1}, "pin": [7]}
    printed = cli("trending", "--boost", "year < 1990^3", "--max-per", "year=1", "--pin", 7, "--json").json()
    assert printed == snapshot.trending(**rules).model_dump(exclude_unset=True)
    assert printed["model"] == "popular"
    assert "FILTER^FACTOR" in cli("trending", "--boost", "year < 1990").err


def test_a_cart_and_what_was_seen_are_options_of_recommend(cli, snapshot):
    again = cli("recommend", "--history", 1, "--history", 5, "--basket", 5, "--seen", "only", "--json").ids()
    assert again == [item.id for item in snapshot.recommend(history=[1, 5], basket=[5], seen="only").items]
    assert again == ["1"]


def test_python_asks_the_three_queries(snapshot):
    assert all("Comedy" in item.genres for item in snapshot.similar(4, k=3).items)
    horror = [int(genre == "Horror") for genre in snapshot.genres]
    answers = [snapshot.context(4, mask) for mask in (["Horror"], {"Horror": 1}, horror)]
    assert answers[0] == answers[1] == answers[2]
    assert {item.genres[0] for item in answers[0].items} == {"Horror"}
    assert [item.id for item in snapshot.recommend(history=[1, 5], among=[1, 9]).items] == ["9"]


def test_python_raises_its_own_errors(snapshot):
    with pytest.raises(sagerec.UnknownItemError):
        snapshot.similar("zebra")
    with pytest.raises(sagerec.SagerecError, match="likness"):
        snapshot.similar(1, likness=0)


def test_python_types_every_option():
    assert list(get_type_hints(QueryOptions)) == list(Options.model_fields)
    assert all(getattr(sagerec, name) for name in sagerec.__all__)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["train", "--help"], {"numpy", "faiss", "duckdb", "fastapi", "torch"}),
        (["similar", "1"], {"duckdb", "fastapi", "torch", "sqlalchemy", "onnxruntime"}),
    ],
)
def test_quick_commands_import_nothing_slow(store, tmp_path, arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "sagerec", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & absent
