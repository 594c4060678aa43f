"""Planted sites on which a different signal wins each time. The item model knows nothing of any of them."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from sagerec_index.schema.errors import DataError
from sagerec_index.schema.requests import RecommendQuery
from sagerec_index.version.trends import DAY, HOUR
from sagerec_training.data.splits import Part, split_of
from sagerec_training.evaluation import trial
from sagerec_training.evaluation.visits import cold_cases
from sagerec_training.run import pipeline, torch_process
from sagerec_training.settings import TrainSettings
from tests import planted

ITEMS = [(str(n), "", []) for n in range(300)]


@pytest.fixture
def build(monkeypatch, tmp_path):
    def build(events, timed=True, run=None, **settings):
        data = planted.dataset(ITEMS, events, timed=timed)
        folders = []
        child = SimpleNamespace(
            submit=lambda job: folders.append(job.catalogue),
            result=lambda: {"pinsage": planted.item_model(folders[0], data, popularity=0)},
        )
        monkeypatch.setattr(torch_process, "started", lambda: nullcontext(child))
        monkeypatch.setattr(trial, "_FITTED_CASES", dict.fromkeys(trial._FITTED_CASES, 500))
        monkeypatch.setattr(trial, "_TESTED_CASES", dict.fromkeys(trial._TESTED_CASES, 100))
        if run:
            return pipeline.evaluate(data, TrainSettings(**settings), run)
        return pipeline.build(data, TrainSettings(**settings), tmp_path).open()

    return build


def news():
    """Three articles come out each hour, and everyone reads the latest few."""
    rng = np.random.default_rng(0)
    times = rng.integers(90 * HOUR, size=9000).tolist()
    return [
        (f"u{rng.integers(1500)}", str(20 + 3 * t // HOUR - min(20, rng.geometric(0.25))), t) for t in times
    ]


def shop():
    """Each customer comes back for three staples, and adds a pair of items that go together."""
    rng, events = np.random.default_rng(0), []
    for user in range(500):
        staples = rng.choice(100, 3, replace=False).tolist()
        for time in rng.integers(100 * DAY, size=6).tolist():
            pair = 100 + 2 * rng.integers(100)
            events += [(f"u{user}", str(item), time) for item in (*staples, pair, pair + 1)]
    return events


def test_on_a_news_site_the_trend_counts_most(build):
    recommender = build(news())
    evaluations = recommender.manifest.evaluations
    future = evaluations["future users"]
    assert next(iter(future.signals)) == "trend"
    assert future.verdicts["popularity"] == future.verdicts["EASE"] == "wins"
    assert future.verdicts["trend"] != "loses"
    assert [kind for kind, found in evaluations.items() if found.gated] == ["items", "users"]
    ranked, alone = (
        recommender.answer(RecommendQuery(user_id="u1", k=5, ranker=r)).items for r in (True, False)
    )
    assert all(int(item.id) > 275 for item in ranked)
    assert ranked != alone


def test_in_a_shop_staples_come_back_and_a_cart_is_completed(build):
    events = shop()
    recommender, staples = build(events), {item for _, item, _ in events[:3]}
    evaluations = recommender.manifest.evaluations
    assert next(iter(evaluations["future repeats"].signals)) == "repeats"
    assert evaluations["future baskets"].lift.low > 1
    for seen in ("allow", "only"):
        assert {
            item.id for item in recommender.answer(RecommendQuery(user_id="u0", seen=seen, k=3)).items
        } == staples
    (first,) = recommender.answer(RecommendQuery(basket=["150"], k=1, explain=True)).items
    assert (first.id, first.explanation.bought_together) == ("151", True)


def test_a_new_item_is_asked_for_what_its_takers_took_next():
    events = [
        (f"u{user}", str((7 * user + n) % 900), user * HOUR + n) for user in range(900) for n in range(8)
    ]
    events += [(f"fan{user}", str(user // 2 + n), user * HOUR + n) for user in range(600) for n in range(2)]
    data = planted.dataset([(str(n), "", []) for n in range(900)], events)
    split = split_of(data, 0)
    cases, trained = cold_cases(split, 100), split.events(Part.TRAIN).values["item"]
    assert 50 < len(cases) <= 100
    for case in cases:
        assert (case.subject.seed in trained, np.isin(case.wanted, trained).all()) == (False, True)
        seed = int(data.item_ids[case.subject.seed])
        assert {(int(data.item_ids[row]) - seed) % 900 for row in case.wanted} <= {1, 2}


def test_without_times_it_learns_from_held_out_items(build):
    recommender = build(planted.interactions(300, users=600), timed=False)
    assert list(recommender.manifest.evaluations) == ["items", "users"]
    users = recommender.manifest.evaluations["users"]
    assert (users.verdicts["popularity"], users.verdicts["EASE"] != "loses") == ("wins", True)
    assert all(int(item.id) % 4 == 1 for item in recommender.answer(RecommendQuery(user_id="u1")).items)


def test_no_method_predicts_what_is_random(build):
    """A figure well above chance would mean that an answer had leaked into the signals."""
    rng = np.random.default_rng(0)
    events = [(f"u{rng.integers(1500)}", str(rng.integers(300)), rng.integers(20 * DAY)) for _ in range(9000)]
    for evaluation in build(events, run="users").values():
        assert all(figures["hit_rate"].low < 0.06 for figures in evaluation.methods.values())


def test_the_ranker_can_be_left_out(build):
    recommender = build(planted.interactions(300), ranker=False)
    assert "ranker" not in recommender.manifest.models
    assert recommender.answer(RecommendQuery(user_id="u1")) == recommender.answer(
        RecommendQuery(user_id="u1", ranker=False)
    )


def test_a_split_by_time_needs_times(build):
    with pytest.raises(DataError, match="no times"):
        build(planted.interactions(300), timed=False, run="time")
