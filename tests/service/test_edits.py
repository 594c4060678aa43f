from tests import planted, stores
from tests.servers import wait_until
from tests.service.processes import ADMIN, ids, metric


def lists(client):
    """Asks each endpoint thrice, so that its answer comes to lie in every cache."""
    for _ in range(3):
        responses = [
            client.get("/similar/1"),
            client.get("/similar/1?genre=Horror&explain=true"),
            client.post("/context-query", json={"movie_id": "1", "genre_mask": ["Horror"]}),
            client.post("/recommend", json={"like": ["1"]}),
            client.post("/recommend", json={"user_id": "u1"}, headers=ADMIN),
            client.post("/recommend", json={}),
            client.get("/items"),
        ]
    (batched,) = client.post("/batch", json={"queries": [{"movie_id": "1"}]}).json()["answers"]
    return [*map(ids, responses), [item["id"] for item in batched["items"]]]


def best(client):
    return {next(id for id in found if id != "1") for found in lists(client)}


def assert_gone(client, gone):
    for found in lists(client):
        assert len(found) == 10
        assert gone.isdisjoint(found)
    assert gone.isdisjoint(point["id"] for point in client.get("/map").json()["points"])
    for id in gone:
        assert client.get(f"/similar/{id}").status_code == client.get(f"/items/{id}").status_code == 404


def test_a_hidden_item_is_gone_from_the_next_answer_of_every_endpoint(store, start, redis_server):
    client = start(store, redis_url=redis_server.url)
    before, hidden = lists(client), best(client)
    for id in hidden:
        assert client.delete(f"/items/{id}", headers=ADMIN).status_code == 204
    assert_gone(client, hidden)
    for id in hidden:
        assert client.delete(f"/edits/{id}", headers=ADMIN).status_code == 204
    assert lists(client) == before


def test_a_publish_leaves_no_stale_answer_and_a_rollback_brings_the_old_ones_back(store, start, redis_server):
    client = start(store, redis_url=redis_server.url)
    before, dropped = lists(client), best(client)
    items = [item for item in planted.catalogue() if item[0] not in dropped]
    events = [event for event in planted.interactions() if event[1] not in dropped]
    version = stores.publish(store, planted.dataset(items, events)).version
    wait_until(lambda: client.get("/readyz").json()["version"] == version)
    assert_gone(client, dropped)
    version = store.rollback().name
    wait_until(lambda: client.get("/readyz").json()["version"] == version)
    assert lists(client) == before


def test_a_new_item_is_at_once_a_query_and_a_result(store, start):
    client = start(store)
    genres = client.get("/genres").json()["genres"]
    put = client.put("/items/new", json={"title": "Fog (2030)", "genres": ["horror", "Art"]}, headers=ADMIN)
    assert put.json() == {"id": "new", "title": "Fog (2030)", "year": 2030, "genres": ["Horror", "Art"]}
    assert {int(id) % 4 for id in ids(client.get("/similar/new"))} == {planted.GENRES.index("Horror")}
    assert ids(client.get("/similar/1?genre=art")) == ids(client.get("/items?q=fo")) == ["new"]
    assert client.get("/genres").json()["genres"] == [*genres, "Art"]


def test_an_item_can_be_changed_hidden_shown_and_restored(store, start):
    client = start(store)
    client.headers.update(ADMIN)
    trained = client.get("/items/2").json()
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # as `curl -d` sends it
    changed = client.put("/items/2", content='{"genres": ["Comedy"]}', headers=form).json()
    assert changed == trained | {"genres": ["Comedy"]}
    assert client.delete("/items/2").status_code == client.delete("/items/2").status_code == 204
    assert client.get("/edits").json() == {
        "edits": [{"id": "2", "title": None, "genres": ["Comedy"], "hidden": True}]
    }
    assert client.put("/items/2", json={}).json() == changed
    assert client.delete("/edits/2").status_code == 204
    assert client.get("/items/2").json() == trained
    assert client.delete("/edits/2").status_code == client.delete("/items/nobody").status_code == 404
    assert client.get("/edits").json() == {"edits": []}


def test_an_item_added_through_one_worker_can_at_once_be_hidden_through_another(store, start):
    one, other = start(store), start(store)
    assert one.put("/items/new", json={"title": "New"}, headers=ADMIN).status_code == 200
    assert other.delete("/items/new", headers=ADMIN).status_code == 204
    wait_until(lambda: one.get("/items/new").status_code == 404)


def test_while_the_edits_cannot_be_read_queries_go_on_and_edits_are_refused(store, start):
    client = start(store)
    assert client.delete("/items/5", headers=ADMIN).status_code == 204
    (store.backend.root / "edits.sqlite").write_bytes(b"not a database" * 100)
    wait_until(lambda: metric(client, "sagerec_store_problem"))
    assert client.delete("/items/9", headers=ADMIN).status_code == 503
    assert client.get("/readyz").status_code == 200
    assert_gone(client, {"5"})
