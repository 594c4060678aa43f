from sagerec_index.experiments.lifecycle import Experiments
from sagerec_index.schema.requests import RecommendQuery, SimilarQuery
from tests import planted, stores
from tests.servers import wait_until
from tests.service.processes import ADMIN, client_of_each_worker, ids


def arm_of(client, visitor):
    return client.get("/similar/1", params={"visitor_id": visitor}).headers.get("X-Arm")


def visitors(client):
    """One of arm a, and one of arm b."""
    wait_until(lambda: arm_of(client, "v0"))
    by_arm = {arm_of(client, f"v{n}"): f"v{n}" for n in range(20)}
    return by_arm["a"], by_arm["b"]


def counts(store):
    return {name: (arm.people, arm.converted) for name, arm in Experiments(store).report("test").arms.items()}


def test_each_arm_has_its_own_defaults_and_cached_answers(store, start):
    client, answer = start(store), store.open().answer_json
    assert arm_of(client, "v0") is None
    Experiments(store).start("test", options={"k": "3", "seen": "only"})
    in_a, in_b = visitors(client)
    for _ in range(3):
        for visitor, k in ((in_a, 10), (in_b, 3), (None, 10)):
            asked = {"visitor_id": visitor} if visitor else {}
            expected = answer(SimilarQuery(item_id="2", k=k))
            assert client.get("/similar/2", params=asked).content == expected
            assert client.post("/similar", json={"item_id": 2, **asked}).content == expected
    same = client.get("/similar/2", params={"visitor_id": in_b, "k": 10})
    assert (len(ids(same)), same.headers["X-Cache"], same.headers["X-Arm"]) == (10, "memory", "b")
    assert ids(client.post("/recommend", json={"user_id": in_b, "history": [5]}, headers=ADMIN)) == ["5"]
    batch = client.post("/batch", json={"queries": [{"item_id": 2, "visitor_id": v} for v in (in_a, in_b)]})
    assert [len(own["items"]) for own in batch.json()["answers"]] == [10, 3]
    assert "X-Arm" not in batch.headers


def test_a_visitor_id_never_personalises_however_it_is_spelled(store, start):
    Experiments(store).start("test", share=0.2)
    client = start(store)
    stranger = store.open().answer_json(RecommendQuery())
    assert client.post("/recommend", json={"visitor_id": "u1"}).content == stranger
    people = [f"é {n}&=" for n in range(100)]
    arms = [arm_of(client, person) for person in people]
    assert arms == [client.post("/recommend", json={"visitor_id": p}).headers["X-Arm"] for p in people]
    assert 10 < arms.count("b") < 30
    assert {client.get("/similar/1?visitor%5Fid=odd").status_code for _ in range(3)} == {200}
    for wrong in ("", "x" * 513, "one&visitor_id=two"):
        assert client.get(f"/similar/1?visitor_id={wrong}").status_code == 422
    assert client.get("/similar/nobody?visitor_id=unanswered").status_code == 404
    client.app.state.split.refresh()
    (report,) = client.get("/experiments").json()["experiments"]
    assert sum(arm["people"] for arm in report["arms"].values()) == 102
    assert report == Experiments(store).report("test").model_dump(mode="json")


def test_arm_b_answers_from_its_version_but_for_items_that_it_lacks(store, start):
    old = store.ledger().live.name
    new = stores.publish(store, planted.dataset(planted.catalogue(124), planted.interactions(124))).version
    Experiments(store).start("test", old)
    client = start(store)
    in_a, in_b = visitors(client)
    asked = [(1, in_a), (1, in_b), (123, in_b)] * 3
    versions = [client.get(f"/similar/{id}?visitor_id={v}").json()["version"] for id, v in asked]
    assert versions == [new, old, new] * 3


def test_promoted_options_are_the_defaults_until_they_are_cleared(store, start):
    client, experiments = start(store), Experiments(store)
    experiments.start("test", options={"k": "3"})
    experiments.stop("test", promote=True)
    wait_until(lambda: len(ids(client.get("/trending"))) == 3)
    assert arm_of(client, "v0") is None
    assert len(ids(start(store).get("/similar/1"))) == 3
    experiments.clear_defaults()
    wait_until(lambda: len(ids(client.get("/trending"))) == 10)


def test_arm_b_can_be_the_plain_trend(store, start):
    Experiments(store).start("test", options={"model": "popular"})
    client = start(store)
    in_b, trend = visitors(client)[1], ids(client.get("/trending?exclude=50"))
    assert ids(client.get(f"/similar/50?visitor_id={in_b}")) == trend
    assert ids(client.post("/recommend", json={"history": [50], "visitor_id": in_b})) == trend


def test_two_workers_and_a_restart_count_every_person_once(store, serve):
    Experiments(store).start("test", options={"likeness": "0"}, goal="purchase")
    people, service = [f"v{n}" for n in range(150)], serve(store, workers=2)

    def buy(client, buyers):
        events = [{"user_id": person, "item_id": "7", "event": "purchase"} for person in buyers]
        client.post("/events", json={"events": events}, headers=ADMIN).raise_for_status()

    with client_of_each_worker(service) as (one, other):
        buy(one, people[50:])  # too early to count
        arms = {person: arm_of(one, person) for person in people[:100]}
        buy(one, people[:50])
        assert arms == {person: arm_of(other, person) for person in people[:100]}
    service.process.terminate()
    assert service.process.wait(30) == 0
    with serve(store).client() as client:
        assert all(arms.setdefault(p, arm := arm_of(client, p)) == arm for p in people)
        expected = {
            arm: ([*arms.values()].count(arm), [arms[p] for p in people[:50]].count(arm)) for arm in "ab"
        }
        wait_until(lambda: counts(store) == expected)
