import pytest

from sagerec_index.experiments import conversions
from sagerec_index.experiments.lifecycle import Experiments, promoted_options
from sagerec_index.live.events.rows import key_of, now
from sagerec_index.schema.errors import SagerecError
from sagerec_index.schema.events import EventRules, NewEvent
from sagerec_index.schema.experiments import ArmCounts
from tests import stores

A, B = 0, 1


class Site:
    """Times are seconds after a moment in the past."""

    def __init__(self, store):
        self.store, self.experiments = store, Experiments(store)
        self._start = now() // 10**6 - 1000

    def answer(self, second, name="test", **arms):
        moment = (self._start + second) * 10**6
        self.experiments.enrol(name, {key_of(user): (arm, moment) for user, arm in arms.items()})

    def event(self, user, second, **fields):
        self.store.events.add([NewEvent(user_id=user, item_id="1", timestamp=self._start + second, **fields)])

    def counts(self, name="test"):
        return [(arm.people, arm.converted) for arm in self.experiments.report(name).arms.values()]


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    store = stores.at(tmp_path, database_url=url, experiment_people=20)
    stores.publish(store)
    return Site(store)


def test_a_person_counts_once_and_converts_with_a_goal_after_their_first_answer(site, monkeypatch):
    site.experiments.start("test", goal="Add to cart")
    assert site.counts() == [(0, 0), (0, 0)]
    site.answer(50, twice=A, raced=B)
    site.answer(10, early=A, other=A, twice=A, raced=B, returned=B)
    site.answer(60, twice=A)
    site.event("early", 10, event="add_to_cart")
    site.event("other", 20, event="view")
    site.event("returned", 20, event="add_to_cart", quantity=-1)
    for user in ("twice", "twice", "raced", "stranger"):
        site.event(user, 20, event="addToCart")
    assert site.counts() == [(3, 1), (2, 1)]
    monkeypatch.setattr(conversions, "_PEOPLE_AT_ONCE", 2)
    assert site.counts() == [(3, 1), (2, 1)]


def test_without_a_goal_any_liked_event_converts(site, monkeypatch):
    monkeypatch.setattr(Experiments, "_try_arm_b", lambda *_: EventRules(min_rating=3, unrated=(0,)))
    site.experiments.start("test")
    liked = [{}, {"event": "view"}, {"rating": 3}, {"rating": 0}, {"event": "purchase", "quantity": 2}]
    others = [
        {"event": "dislike"},
        {"event": "refund"},
        {"rating": 2.5},
        {"event": "purchase", "quantity": -1},
    ]
    for arm, kinds in ((A, liked), (B, others)):
        for n, fields in enumerate(kinds):
            site.answer(0, **{f"u{arm}{n}": arm})
            site.event(f"u{arm}{n}", 1, **fields)
    assert site.counts() == [(5, 5), (4, 0)]


def test_merged_ids_are_one_person_in_the_arm_of_their_first_answer(site):
    site.experiments.start("test")
    site.answer(10, session=B, guest=A, idle=A)
    site.answer(30, user=A)
    site.event("session", 20)
    for source, target in (("session", "user"), ("guest", "old"), ("old", "new"), ("idle", "sleeper")):
        site.store.events.merge(source, target)
    site.event("new", 40)
    site.event("sleeper", 5)
    assert site.counts() == [(2, 1), (1, 1)]


def test_an_erased_person_is_no_longer_counted_even_if_their_answer_is_written_later(site):
    site.experiments.start("test")
    site.answer(10, session=B, user=A, kept=A)
    site.store.events.merge("session", "user")
    site.store.events.erase("user")
    site.answer(20, user=A, session=B, other=B)
    assert site.counts() == [(1, 0), (1, 0)]


def test_only_so_many_people_are_enrolled(site):
    site.experiments.start("test")
    for first in (0, 10, 20):
        site.answer(0, **{f"u{n}": n % 2 for n in range(first, first + 15)})
    assert site.counts() == [(10, 0), (10, 0)]
    assert "experiment_people" in site.experiments.report("test").warnings[-1]


def test_a_stop_freezes_the_report_and_the_next_experiment_starts_afresh(site):
    site.experiments.start("test", options={"likeness": "0"})
    site.answer(0, one=A, two=B)
    site.event("two", 1)
    assert site.experiments.stop("test").arms["b"] == ArmCounts(people=1, converted=1)
    site.event("one", 2)
    site.experiments.start("next")
    site.answer(3, late=A)
    site.answer(3, "next", two=A)
    assert (site.counts(), site.counts("next")) == ([(1, 0), (1, 1)], [(1, 0), (0, 0)])
    assert [report.status for report in site.experiments.reports()] == ["running", "stopped"]
    assert promoted_options(site.experiments.records()) == {}


def test_a_version_under_test_outlasts_pruning_and_erasure_and_can_be_promoted(tmp_path):
    store = stores.at(tmp_path, keep_versions=2)
    tested, experiments = stores.publish(store).version, Experiments(store)
    experiments.start("test", tested)
    for seed in (1, 2, 3):
        stores.publish(store, seed=seed)
    renamed = store.erase("u1").renamed[tested]
    assert experiments.report("test").version == renamed
    assert experiments.stop("test", promote=True).promoted
    assert (store.ledger().live.name, store.ledger().holds) == (renamed, {})


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"version": "nonesuch"}, "no version 'nonesuch'"),
        ({"options": {"likness": "0"}}, "likness: no such option"),
        ({"options": {"user_id": "u1"}}, "user_id: no such option"),
        ({"options": {"likeness": "2"}}, "less than or equal to 1"),
        ({"options": {"model": "magic"}}, "this version's models are"),
        ({"options": {"genre": ["Western"]}}, "unknown genre"),
        ({"share": 1}, "between 0 and 1"),
        ({"goal": " "}, "the goal"),
        ({"name": "a\nb"}, "a name"),
    ],
)
def test_a_bad_start_says_why_and_changes_nothing(store, arguments, says):
    experiments, ledger = Experiments(store), store.ledger()
    with pytest.raises(SagerecError, match=says):
        experiments.start(**{"name": "test", "version": ledger.live.name} | arguments)
    assert (experiments.records(), store.ledger()) == ([], ledger)


def test_one_experiment_runs_at_a_time_and_a_name_is_used_once(store):
    experiments = Experiments(store)
    experiments.start("test")
    with pytest.raises(SagerecError, match="'test' is running"):
        experiments.start("other")
    experiments.stop("test")
    for action, says in ((experiments.start, "another name"), (experiments.stop, "already stopped")):
        with pytest.raises(SagerecError, match=says):
            action("test")
    with pytest.raises(SagerecError, match="The store has: test"):
        experiments.report("tset")
