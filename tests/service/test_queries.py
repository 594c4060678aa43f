from concurrent.futures import ThreadPoolExecutor
from threading import Event
from urllib.parse import quote

import pytest

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import ContextQuery, RecommendQuery, SimilarQuery, TrendingQuery
from sagerec_service.gateway import MAX_BODY_BYTES
from tests import planted, stores
from tests.service.processes import ADMIN, ids

ODD_IDS = ["007", "7", "7.0", "1e3", "NA", "null", "kg/s", "a b", "é", "12345678901234567890"]
OPTIONS = [
    {},
    {"k": 3, "offset": 2},
    {"ranker": False, "pin": ["7"], "filter": "year > 1990"},
    {"model": "popular"},
    {"genre": ["horror", "Musical"], "match": "all"},
    {"genre": ["Drama"], "strict": False, "likeness": 1},
    {"not_genre": ["Horror"], "year_from": 1990, "year_to": 2000},
    {"exclude": ["5", "9", "nobody"], "diversity": 0.5},
    {"among": ["2"], "explain": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_query_gives_the_recommenders_answer(client, shared_store, options):
    answer = shared_store.open().answer_json
    context, person = {"movie_id": 1, "genre_mask": {"Drama": 2}, **options}, {"like": ["1"], **options}
    assert client.get("/similar/1", params=options).content == answer(SimilarQuery(item_id="1", **options))
    assert client.post("/context-query", json=context).content == answer(ContextQuery(**context))
    assert client.post("/recommend", json=person).content == answer(RecommendQuery(**person))
    assert client.get("/trending", params=options).content == answer(TrendingQuery(**options))
    for name in ("item_id", "movie_id"):
        posted = client.post("/similar", json={name: 1, **options})
        assert posted.content == answer(SimilarQuery(item_id="1", **options))


@pytest.mark.parametrize(
    "spelled",
    [
        {"boost": ["year < 1990^4", "year = 2001 ^ 0.5"], "max_per": "year:1"},
        {"boost": '[{"filter": "year < 1990", "factor": 4}, {"filter": "year = 2001 ", "factor": 0.5}]'}
        | {"max_per": '{"year": 1}'},
    ],
)
def test_rules_in_a_url_are_those_of_a_body(shared_store, start, spelled):
    client = start(shared_store)
    boosts = [{"filter": "year < 1990", "factor": 4}, {"filter": "year = 2001 ", "factor": 0.5}]
    posted = client.post("/similar", json={"item_id": 1, "boost": boosts, "max_per": {"year": 1}})
    got = client.get("/similar/1", params=spelled)
    assert (ids(got), got.headers["X-Cache"]) == (ids(posted), "memory")


def test_a_mask_has_three_forms(client):
    vector = [int(genre == "Drama") for genre in client.get("/genres").json()["genres"]]
    masks = (["Drama"], {"drama": 0.5}, vector)
    lists = [ids(client.post("/context-query", json={"movie_id": "1", "genre_mask": m})) for m in masks]
    assert lists == [ids(client.get("/similar/1?genre=Drama"))] * 3
    assert {int(id) % 4 for id in lists[0]} == {planted.GENRES.index("Drama")}


def test_odd_ids_are_reachable_and_spelled_as_given(tmp_path, serve):
    odd = [*ODD_IDS, "100%", "a%2Fb", "a+b?c#d", "7\n", "/"]
    store = stores.at(tmp_path)
    events = [(f"u{user}", id, n) for user in range(3) for n, id in enumerate(odd)]
    stores.publish(store, planted.dataset([(id, f"Film {n}", ["Drama"]) for n, id in enumerate(odd)], events))
    client = serve(store).client()
    for id in odd:
        path, others = quote(id, safe=""), set(odd) - {id}
        assert client.get(f"/items/{path}").json()["id"] == id
        assert set(ids(client.get(f"/similar/{path}?k=20"))) == others
        assert set(ids(client.post("/recommend", json={"like": [id], "k": 20}))) == others
        assert ids(client.get("/similar/7" if id == "NA" else "/similar/NA", params={"among": id})) == [id]
        assert client.delete(f"/items/{path}", headers=ADMIN).status_code == 204
        assert set(ids(client.get("/items?k=20"))) == others
        assert client.delete(f"/edits/{path}", headers=ADMIN).status_code == 204
    assert client.get("/similar/kg/s").content == client.get("/similar/kg%2Fs").content
    long = {"movie_id": 12345678901234567890, "genre_mask": [], "k": 20}
    assert set(ids(client.post("/context-query", json=long))) == set(odd) - {"12345678901234567890"}
    client.close()


@pytest.mark.parametrize(
    ("request_line", "body", "place", "says"),
    [
        ("GET /similar/1?limit=5", None, ["limit"], "k, offset, genre"),
        ("GET /similar/1?k=0", None, ["k"], "greater than or equal to 1"),
        ("GET /similar/1?k=1&k=2", None, ["k"], "integer"),
        ("GET /similar/1?item_id=2", None, ["item_id"], "string"),
        ("POST /map", dict.fromkeys(range(5000)), [], "too many options"),
        ("GET /items?" + "a=&" * 500, None, [], "too many options"),
        ("GET /trending?boost=year>1", None, ["boost"], "FILTER^FACTOR"),
        ("GET /trending?max_per=brand", None, ["max_per"], "ATTRIBUTE:COUNT"),
        ("POST /recommend", dict.fromkeys(range(5000)), [], "5000 faults. The options are: k, offset"),
        ("GET /similar/1?k=600&offset=600", None, [], "at most 1000"),
        ("GET /similar/1?likeness=nan", None, ["likeness"], "finite"),
        ("GET /similar/1?match=most", None, ["match"], "'any' or 'all'"),
        ("GET /similar/1?genre=Western", None, ["genre"], "Comedy, Drama, Horror"),
        ("GET /items?query=toy", None, ["query", "query"], "q, k"),
        ("POST /context-query", {"movie_id": "1"}, ["genre_mask"], "required"),
        ("POST /context-query", {"movie_id": "1", "genre_mask": [0, 2]}, ["genre_mask"], "0/1 vector"),
        ("POST /context-query", {"movie_id": "1", "genre_mask": [0] * 9}, ["genre_mask"], "at most 5"),
        ("POST /recommend", {"likes": ["1"]}, ["likes"], "history, like, unlike"),
        ("POST /recommend?k=5", {}, ["query"], "JSON body"),
        ("POST /recommend", {"history": ["1"] * 10_001}, ["history"], "at most 10000"),
        ("POST /recommend", None, [], "Invalid JSON"),
        ("POST /batch", {"queries": [{}] * 1001}, ["queries"], "at most 1000"),
        ("POST /batch", {"queries": [{"k": 1000}] * 21}, [], "at most 20000"),
        ("POST /batch", {"queries": [{}, {"movie_id": 1, "k": 0}]}, ["queries", 1, "similar", "k"], "1"),
        ("PUT /items/1", {"name": "x"}, ["body", "name"], "title, genres"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_option_says_what_is_valid(client, request_line, body, place, says):
    response = client.request(*request_line.split(), json=body, headers=ADMIN)
    assert response.status_code == 422
    (fault,) = response.json()["detail"]
    assert fault["loc"] == place
    assert says in fault["msg"]


def test_an_error_stays_short_whatever_the_request(client):
    response = client.post("/recommend", json={"x" * 50_000: 1, "history": [None] * 10_000})
    assert response.status_code == 422
    assert len(response.content) < 3000


@pytest.mark.parametrize("body", [b"\xff", b'{"like": ["\\ud800"]}', b'{"\\ud800": 1}', b"[" * 50_000])
def test_unreadable_bodies_are_the_clients_fault(client, body):
    assert client.post("/recommend", content=body).status_code == 422
    assert client.put("/items/1", content=body, headers=ADMIN).status_code in (400, 422)


def test_an_unknown_item_is_404_as_the_query_and_ignored_in_a_list(client):
    assert client.get("/similar/nobody").status_code == 404
    assert client.post("/context-query", json={"movie_id": "nobody", "genre_mask": []}).status_code == 404
    assert client.post("/recommend", json={"like": ["1", "nobody"]}).json()["ignored"] == ["nobody"]


@pytest.mark.parametrize("request_line", ["POST /recommend", "POST /batch", "PUT /items/1"])
def test_a_large_body_is_refused_with_or_without_a_length(client, request_line):
    body = b" " * (MAX_BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert client.request(*request_line.split(), content=content, headers=ADMIN).status_code == 413


def test_a_wrong_method_or_path_is_named(client):
    assert client.get("/context-query").status_code == client.post("/similar/1").status_code == 405
    assert client.get("/similar/").status_code == client.get("/simile").status_code == 404


def test_a_batch_answers_in_order_and_fails_only_the_bad_queries(client):
    context, person = {"movie_id": "2", "genre_mask": ["Horror"]}, {"history": ["3"], "k": 2}
    queries = [{"item_id": 1}, {"movie_id": "nobody"}, context, {"genre": ["Western"]}, person]
    assert client.post("/batch", json={"queries": queries}).json()["answers"] == [
        client.get("/similar/1").json(),
        {"status": 404, **client.get("/similar/nobody").json()},
        client.post("/context-query", json=context).json(),
        {"status": 422, **client.get("/similar/1?genre=Western").json()},
        client.post("/recommend", json=person).json(),
    ]


@pytest.mark.parametrize(
    ("path", "slow"),
    [
        ("/recommend", {"k": 1000}),
        ("/recommend", {"diversity": 1}),
        ("/recommend", {"history": list(range(500))}),
        ("/recommend", {"user_id": "u1", "explain": True}),
        ("/batch", {"queries": [{}]}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_slow_query_holds_up_no_other(shared_store, start, monkeypatch, path, slow):
    client, has_begun, may_end = start(shared_store), Event(), Event()
    reply = Recommender.reply

    def stalling(recommender, query, *log):
        if isinstance(query, RecommendQuery):
            has_begun.set()
            assert may_end.wait(10)
        return reply(recommender, query, *log)

    monkeypatch.setattr(Recommender, "reply", stalling)
    with ThreadPoolExecutor() as threads:
        stalled = threads.submit(client.post, path, json=slow, headers=ADMIN)
        assert has_begun.wait(10)
        assert len(ids(client.get("/similar/1"))) == len(ids(client.get("/similar/1?explain=true"))) == 10
        may_end.set()
        assert stalled.result().status_code == 200
