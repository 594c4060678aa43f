"""Live events as a recommender sees them, in the process that took them and in another."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.live.events import follower as following
from sagerec_index.live.events import people
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import StoreError
from sagerec_index.schema.events import NewEvent
from sagerec_index.schema.requests import RecommendQuery, TrendingQuery
from sagerec_index.version.version import Version
from tests import stores


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    store = stores.at(tmp_path_factory.mktemp("trained"))
    return Version(*store.backend.fetch(stores.publish(store).version))


@pytest.fixture(autouse=True)
def _never_stale(monkeypatch):
    monkeypatch.setattr(following, "_CURRENT_SECONDS", 3600)


class Worker:
    def __init__(self, store, version, trained_position=0):
        self.log = stores.reopened(*stores.arguments(store)).events
        self.log.is_served = True
        self.people = self.log.follow(
            SimpleNamespace(manifest=SimpleNamespace(log_position=trained_position))
        )
        self.recommender = Recommender(version, people=self.people)
        self.catch_up()

    def catch_up(self):
        self.people.catch_up(self.recommender.activity)
        self.recommender.advance()

    def add(self, user, *items, **fields):
        self.log.add([NewEvent(user_id=user, item_id=item, **fields) for item in items])

    def knows(self, user):
        stored_ids, events = self.people.of(user)
        return sorted(stored_ids), [event.item_id for event in events]

    def ids(self, query):
        return [item.id for item in self.recommender.answer(query).items]

    def recommend(self, user, **options):
        return self.ids(RecommendQuery(user_id=user, **options))

    def trending(self, k=10):
        return self.ids(TrendingQuery(k=k))


def test_a_click_counts_in_the_next_answer_and_elsewhere_after_catching_up(editable, version):
    here, there = Worker(editable, version), Worker(editable, version)
    assert here.recommend("new") == there.recommend("new") == here.trending()
    for item in ("1", "5"):
        here.add("new", item)
        horror = here.recommend("new")
        assert item not in horror
        assert {int(id) % 4 for id in horror} == {1}
        there.catch_up()
        assert there.recommend("new") == horror
    here.add("new", "9")
    there.catch_up()
    assert [event.item_id for event in there.people.peek("new").events] == ["1", "5", "9"]


def test_returns_and_dislikes_follow_the_rule_of_files(tmp_path, version):
    worker = Worker(stores.at(tmp_path), version)

    def buy_again():
        return set(worker.recommend("ann", seen="only"))

    worker.add("ann", "1", "2", "3", event="purchase", quantity=2, timestamp=1e9)
    worker.add("ann", "1", event="return", quantity=2, timestamp=1e9 + 100)
    worker.add("ann", "2", quantity=-1, timestamp=1e9 + 100)
    worker.add("ann", "3", event="dislike", timestamp=1e9 + 100)
    worker.add("ann", "3", event="view", timestamp=1e9 + 200)
    assert buy_again() == {"2"}
    assert not {"1", "3"} & set(worker.recommend("ann", seen="allow", k=200))
    worker.add("ann", "3", event="purchase")
    assert buy_again() == {"2", "3"}


def test_a_merge_joins_stored_and_live_histories(editable, version):
    worker = Worker(editable, version)
    own, other = (set(worker.recommend(user, seen="only", k=50)) for user in ("u0", "u1"))
    worker.add("u1", "2")
    worker.log.merge("u1", "u0")
    assert set(worker.recommend("u0", seen="only", k=50)) == own | other | {"2"}
    assert worker.recommend("u1") == worker.trending()


_ids = st.sampled_from("abcd")
_step = st.tuples(st.sampled_from(["add", "add", "merge", "erase", "train"]), _ids, _ids, st.booleans())


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(_step, min_size=4, max_size=12))
def test_what_is_remembered_is_what_a_new_worker_reads(tmp_path_factory, version, steps):
    store, position = stores.at(tmp_path_factory.mktemp("store")), 0
    here, there = Worker(store, version), Worker(store, version)
    for number, (action, one, other, is_asked) in enumerate(steps):
        if action == "add":
            here.add(one, str(number))
        elif action == "merge" and one != other:
            here.log.merge(one, other)
        elif action == "erase":
            here.log.erase(one)
            assert here.knows(one) == ([], [])
        elif action == "train":
            position = here.log.position()
            here, there = Worker(store, version, position), Worker(store, version, position)
            assert here.knows(one) == ([one], [])
        there.knows(other)
        if is_asked:
            there.catch_up()
            new = Worker(store, version, position)
            assert [*map(here.knows, "abcd")] == [*map(there.knows, "abcd")] == [*map(new.knows, "abcd")]


def test_a_lookup_that_an_event_overtakes_is_not_remembered(tmp_path, version):
    worker = Worker(stores.at(tmp_path), version)

    def overtaken(user):
        found = worker.people._look_up(user)
        worker.add("ann", "1")
        return found

    assert worker.people.people.load("ann", overtaken).events == ()
    assert worker.knows("ann") == (["ann"], ["1"])


def test_memory_for_people_is_bounded(tmp_path, version, monkeypatch):
    monkeypatch.setattr(people, "_CAPACITY", 10)
    worker = Worker(stores.at(tmp_path), version)
    for user in range(20):
        worker.add(str(user), "1")
        assert worker.knows(str(user))[1] == ["1"]
    assert sum(worker.people.peek(str(user)) is not None for user in range(20)) == 5


def test_deletion_reaches_another_workers_memory_and_lasts_through_an_outage(tmp_path, version):
    store = stores.at(tmp_path)
    here, there = Worker(store, version), Worker(store, version)
    here.add("u0", "1", "not in the catalogue")
    here.add("u1", "2")
    there.catch_up()
    own, activity = there.recommend("u1"), there.recommender.activity
    takings = len(activity.state.recent)
    here.log.erase("u0")
    there.catch_up()
    assert (len(activity.state.recent), len(activity._waiting)) == (takings - 13, 0)
    assert there.recommend("u1") == own
    (tmp_path / "edits.sqlite").unlink()
    assert [there.knows(user) for user in ("u0", "u1", "u2")] == [([], []), (["u1"], ["2"]), (["u2"], [])]
    with pytest.raises(StoreError):
        there.catch_up()


def test_events_after_restoring_an_older_backup_still_count(tmp_path, version):
    store = stores.at(tmp_path)
    first = Worker(store, version)
    first.add("ann", "1")
    with closing(sqlite3.connect(tmp_path / "edits.sqlite")) as live, closing(sqlite3.connect("")) as backup:
        live.backup(backup)
        first.add("ann", "2", "3", "4")
        first.catch_up()
        backup.backup(live)
    first.catch_up()
    assert first.knows("ann")[1] == ["1"]
    trained_since = Worker(store, version, trained_position=4)
    trained_since.add("ann", "5")
    assert trained_since.knows("ann")[1] == ["5"]


def test_many_people_make_a_trend_but_one_does_not(tmp_path, version):
    worker = Worker(stores.at(tmp_path), version)
    before = worker.trending()
    for _ in range(3):
        worker.add("flood", *["119"] * 500)
        worker.catch_up()
    assert worker.trending() == before
    for user in range(60):
        worker.add(f"new {user}", "118")
    worker.catch_up()
    assert worker.trending()[0] == "118"


def test_a_gap_of_years_does_not_upset_the_lists(tmp_path, version):
    worker = Worker(stores.at(tmp_path), version)
    before = worker.trending(), worker.recommend("u0")
    worker.add("today", "119")
    worker.catch_up()
    assert (worker.trending(), worker.recommend("u0")) == before


def test_a_long_backlog_is_sampled_without_losing_its_trends(editable, version, monkeypatch):
    monkeypatch.setattr(following, "_READ_WHOLE", 100)
    monkeypatch.setattr(following, "_SAMPLE", 100)
    writer = Worker(editable, version)
    taken = [("flood", "117")] * 6 + [(None, "118")] * 3 + [(None, "119")] * 2
    writer.log.add(
        [NewEvent(user_id=taken[n % 11][0] or f"v{n}", item_id=taken[n % 11][1]) for n in range(5500)]
    )
    late = Worker(editable, version)
    assert late.trending(2) == ["118", "119"]
    assert "117" not in late.trending()
    counts = late.recommender.activity.state.trends.counts[:, -1]
    assert counts[late.recommender.catalogue.row("118")] == pytest.approx(1500, rel=0.15)
    assert len(late.recommender.activity.state.recent) < 2400 + 400
    assert late.knows("v6") == (["v6"], ["118"])
