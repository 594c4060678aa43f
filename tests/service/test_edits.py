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
    assert put.json() == {"id": "new", "title": "Fog (2030)", "year": 2030, "genres": ["Horror", "Art"]} | {
        "available": True,
        "attributes": {},
    }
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
    unset = dict.fromkeys(["title", "tags", "description", "year", "available", "attributes"])
    assert client.get("/edits").json() == {
        "edits": [{"id": "2", "genres": ["Comedy"], "hidden": True} | unset]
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
    (store.backend.root / "edits.sqlite").unlink()
    wait_until(lambda: metric(client, "sagerec_store_problem"))
    assert client.delete("/items/9", headers=ADMIN).status_code == 503
    assert client.get("/readyz").status_code == 200
    assert_gone(client, {"5"})


def test_a_patch_reaches_filters_cards_and_attributes_in_every_worker(tmp_path, start):
    stores.publish(store := stores.at(tmp_path / "shop"), planted.shop())
    one, other = start(store, trend_seconds=0.1), start(store, trend_seconds=0.1)
    cheap = {"item_id": "1", "filter": "price < 4"}
    assert [sorted(ids(client.post("/similar", json=cheap))) for client in (one, other)] == [
        ["0", "2", "3"]
    ] * 2
    changes = [
        {"id": 2, "available": False},
        {"id": "3", "attributes": {"price": 400}},
        {"id": "99", "attributes": {"price": -1}},
        {"id": "typo", "available": True},
    ]
    assert one.patch("/items", json={"items": changes}, headers=ADMIN).json() == {
        "updated": 3,
        "unknown": ["typo"],
    }
    assert {"2", "3"}.isdisjoint(ids(one.post("/similar", json=cheap)))
    wait_until(lambda: sorted(ids(other.post("/similar", json=cheap))) == ["0", "99"])
    assert other.get("/items/2").json()["available"] is False
    assert len(ids(other.get("/similar/2"))) == 10
    price, _, sale, countries = other.get("/attributes").json()["attributes"]
    assert [price[key] for key in ("name", "type", "items", "min", "max")] == [
        "price",
        "number",
        120,
        -1,
        400,
    ]
    assert sale["common"] == [{"value": False, "items": 108}, {"value": True, "items": 12}]
    assert (countries["distinct"], countries["common"][0]) == (3, {"value": "DE", "items": 90})

    first = one.get("/edits?limit=2", headers=ADMIN).json()
    rest = one.get("/edits", params={"limit": 2, "after": first["next"]}, headers=ADMIN).json()
    assert [edit["id"] for edit in first["edits"] + rest["edits"]] == ["2", "3", "99"]
    assert "next" not in rest


def test_a_wrong_change_or_filter_is_refused_with_its_place(store, start):
    client = start(store)
    client.headers.update(ADMIN)
    good = {"id": "1", "attributes": {"price": 1}}
    for wrong in ({"price": "x"}, {"size": {"eu": 4}}, {"size": [1]}, {"": 1}):
        changes = [good, {"id": "2", "attributes": wrong}]
        assert client.patch("/items", json={"items": changes}).status_code == 422
    assert client.patch("/items", json={"items": [good] * 1001}).status_code == 422
    assert client.put("/items/typo", json={}).status_code == 404
    assert client.get("/edits").json() == {"edits": []}
    (problem,) = client.get("/similar/1", params={"filter": "year > 1 and prise < 3"}).json()["detail"]
    assert problem["loc"][-1] == "filter"
    assert problem["msg"].startswith("at character 14: unknown name 'prise'")
