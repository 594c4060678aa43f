from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from sagerec_index.live.events.log import EventLog
from sagerec_service import event_writer
from tests import stores
from tests.servers import wait_until
from tests.service.processes import ADMIN, API_KEY, EVENTS, EVENTS_KEY, READER, ids, metric


def post(client, user, *items, headers=ADMIN, **fields):
    events = [{"user_id": user, "item_id": item, **fields} for item in items]
    return client.post("/events", json={"events": events}, headers=headers)


def recommend(client, user, **options):
    return ids(client.post("/recommend", json={"user_id": user, **options}, headers=ADMIN))


def own(client, user):
    return set(recommend(client, user, seen="only", k=100))


def test_events_are_taken_before_there_is_a_model(tmp_path, start):
    store = stores.at(tmp_path / "new")
    client = start(store)
    assert post(client, "ann", "1", 5, event_id="e").json() == {"accepted": 2, "duplicates": 0}
    assert post(client, "ann", "1", "9", event_id="e").json() == {"accepted": 1, "duplicates": 1}
    assert post(client, "ann").json() == {"accepted": 0, "duplicates": 0}
    assert post(client, "ann", "").status_code == 422
    counted = ("accepted", "duplicate", "refused")
    assert [metric(client, f"sagerec_events_{name}_total") for name in counted] == [3, 1, 1]
    stores.publish(store)
    wait_until(lambda: client.get("/readyz").is_success)
    assert own(client, "ann") == {"1", "5", "9"}


def test_a_click_changes_the_very_next_answer(store, start):
    client = start(store)
    for user in ("stranger", "u0"):
        for _ in range(5):
            first = recommend(client, user)[0]
            assert recommend(client, user)[0] == first
            post(client, user, first)
            assert first not in recommend(client, user)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("user_id", value) for value in (None, "", 1.5, True, "x" * 513, "a\0")),
        *(("timestamp", value) for value in ("soon", False, {})),
        *(("rating", value) for value in ("good", "nan", 1e300, True)),
        ("quantity", []),
        ("colour", "red"),
    ],
)
def test_a_bad_event_is_named_and_refuses_its_request(client, shared_store, field, value):
    good = {"user_id": "ann", "item_id": "1"}
    response = client.post("/events", json={"events": [good, good | {field: value}]}, headers=ADMIN)
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["events", 1, field])
    assert shared_store.events.position() == 0


def test_a_request_holds_a_thousand_events(store, start):
    client = start(store)
    assert post(client, "ann", *range(1001)).status_code == 422
    assert post(client, "ann", *range(1000)).json()["accepted"] == 1000


def test_only_the_demo_takes_events_without_a_key(store, start):
    keyed = start(store, events_key=EVENTS_KEY, api_key=API_KEY)
    statuses = [
        post(keyed, "ann", "1", headers=headers).status_code for headers in ({}, READER, EVENTS, ADMIN)
    ]
    assert statuses == [401, 403, 200, 200]
    assert keyed.delete("/users/ann", headers=EVENTS).status_code == 403
    assert keyed.post("/users/ann/merge", json={"from": "u1"}, headers=EVENTS).status_code == 403
    assert post(start(store, admin_key=None), "ann", "1", headers={}).status_code == 403
    demo = start(store, admin_key=None, public_data=True)
    assert (post(demo, "ann", "1", headers={}).status_code, demo.delete("/users/ann").status_code) == (
        200,
        403,
    )


def test_an_unknown_item_counts_once_it_is_added(store, start):
    client = start(store, trend_seconds=0.1)
    for user in range(80):
        post(client, f"early {user}", "new")
    assert own(client, "early 0") == set()
    client.put("/items/new", json={"title": "New", "genres": ["Drama"]}, headers=ADMIN)
    assert own(client, "early 0") == {"new"}
    wait_until(lambda: ids(client.get("/trending"))[0] == "new")


def test_a_login_merges_and_a_deletion_forgets(store, start):
    client, other = start(store), start(store)
    stored = own(other, "u0")
    post(client, "a/session", "1")
    merged = client.post("/users/u0/merge", json={"from": "a/session"}, headers=ADMIN)
    assert (merged.json(), own(client, "u0"), own(client, "a/session")) == (
        {"moved": 1},
        stored | {"1"},
        set(),
    )
    assert client.post("/users/u0/merge", json={"from": "u0"}, headers=ADMIN).status_code == 422
    wait_until(lambda: own(other, "u0") == stored | {"1"})

    assert [client.delete("/users/u0", headers=ADMIN).status_code for _ in range(2)] == [202, 202]
    assert own(client, "u0") == set()
    wait_until(lambda: own(other, "u0") == set())
    store.erase("u0")
    wait_until(lambda: client.get("/similar/1").json()["version"] == store.versions()[0].name)
    assert client.delete("/users/u0", headers=ADMIN).status_code == 204


def test_concurrent_requests_share_a_commit_and_their_queue_is_bounded(store, start, monkeypatch):
    groups, may_end, append = [], Event(), EventLog.append

    def slowly(log, requests):
        groups.append(len(requests))
        may_end.wait(60)
        return append(log, requests)

    monkeypatch.setattr(EventLog, "append", slowly)
    monkeypatch.setattr(event_writer, "_MAX_WAITING", 4)
    client = start(store)
    with ThreadPoolExecutor(6) as pool:
        responses = [pool.submit(post, client, "first", "1")]
        wait_until(lambda: groups)
        responses += [pool.submit(post, client, "retry", "1", event_id="e") for _ in range(5)]
        refused = wait_until(lambda: [r.result() for r in responses if r.done()])
        assert [(r.status_code, r.headers["Retry-After"]) for r in refused] == [(503, "1")]
        may_end.set()
    assert groups == [1, 4]
    assert sum(r.result().json().get("accepted", 0) for r in responses) == 2


def test_queries_go_on_while_the_database_is_down(tmp_path, start, postgres_server, database_url):
    store = stores.at(tmp_path, database_url=database_url)
    stores.publish(store)
    client = start(store)
    post(client, "ann", "1")
    assert own(client, "ann") == {"1"}
    postgres_server.kill()
    try:
        assert post(client, "ann", "2").status_code == 503
        assert (own(client, "ann"), len(own(client, "u0")), len(recommend(client, "u0"))) == ({"1"}, 12, 10)
        wait_until(lambda: metric(client, "sagerec_events_lag_seconds") > 0.5)
    finally:
        postgres_server.start()
    assert post(client, "ann", "3").status_code == 200
    wait_until(lambda: own(client, "ann") == {"1", "3"})
