"""The counting models' weights, beside their definitions worked out with dense arrays."""

import numpy as np
import pytest
from scipy import optimize, sparse

from sagerec_index.scorers.sparse import SparseSums
from sagerec_index.version.neighbours import Neighbours, View
from sagerec_index.version.trends import DAY, HOUR, SPANS
from sagerec_training.data.splits import TrainingData
from sagerec_training.models import ease, knn, neighbours
from sagerec_training.models.interface import Job
from sagerec_training.models.registry import trainer_class
from sagerec_training.settings import TrainSettings
from tests import planted


def fitted(name, data, **settings):
    job = Job(None, data.items, None, TrainingData.of(data), TrainSettings(models={name: settings}))
    return trainer_class(name)(name, job).fit(job.final)


def weights_of(learned, data):
    """[items, items], by the items' numbers."""
    table, size = Neighbours.of(learned.tables), len(data.item_ids)
    rows = np.array([data.item_ids.row(str(n)) for n in range(size)])
    return np.vstack(
        [SparseSums.over(table, View(row, np.ones(1, np.float32)), size).at(rows) for row in rows[:, None]]
    )


def took(events):
    matrix = np.zeros((200, 120))
    for user, item, _ in events:
        matrix[int(user[1:]), int(item)] = 1
    return matrix


def test_ease_is_the_ridge_regression_of_each_item_on_the_others():
    data, x = planted.dataset(), took(planted.interactions())
    others = np.delete(x, 7, axis=1)
    expected = np.linalg.solve(others.T @ others + np.diag(20 + 2 * others.sum(0)), others.T @ x[:, 7])
    fame = (x.sum(0) + 1) ** ease._POPULARITY_POWER
    found = weights_of(fitted("ease", data, neighbours=120, penalty=20, taker_penalty=2, damping=0), data)
    np.testing.assert_allclose(found[:, 7], np.insert(expected, 7, 0) * fame[7] / fame, atol=1e-5)


def test_ease_keeps_the_largest_weights_by_size():
    data = planted.dataset()
    whole, pruned = (weights_of(fitted("ease", data, penalty=5, neighbours=n), data) for n in (120, 10))
    np.testing.assert_allclose(np.sort(np.abs(pruned))[:, -10:], np.sort(np.abs(whole))[:, -10:])
    assert (np.count_nonzero(pruned, 1) == 10).all()
    assert (pruned < 0).any()


def test_knn_is_a_ridge_regression_without_negative_weights(monkeypatch):
    monkeypatch.setattr(knn, "_SWEEPS", 200)
    data, x = planted.dataset(), took(planted.interactions())
    unit, expected = x / np.linalg.norm(x, axis=0), []
    for item in range(120):
        others = np.vstack([np.delete(unit, item, axis=1), np.sqrt(2) * np.eye(119)])
        fit = optimize.lsq_linear(others, np.append(unit[:, item], np.zeros(119)), (0, np.inf), "bvls")
        expected.append(np.insert(fit.x, item, 0))
    fame = x.sum(0) ** knn._POPULARITY_POWER
    found = weights_of(fitted("knn", data, damping=0, shrinkage=0, penalty=2), data)
    np.testing.assert_allclose(found, (expected + np.transpose(expected)) * fame / fame[:, None], atol=1e-4)


def test_knn_stays_small_where_items_keep_few_of_many_close_neighbours():
    data = planted.dataset()
    found = weights_of(fitted("knn", data, neighbours=15, penalty=1e-3), data)
    assert (found.min(), found.sum(1).min() > 0.2, found.max() < 2) == (0, True, True)


def test_products_match_numpy_in_blocks_and_pruned(monkeypatch):
    monkeypatch.setattr(neighbours, "_ROWS_AT_ONCE", 7)
    matrix = sparse.random_array((50, 30), density=0.2, format="csr", dtype=np.float32, rng=0)
    expected = (matrix.T @ matrix).toarray()
    assert np.allclose(np.vstack(list(neighbours.products(matrix))), expected)
    np.fill_diagonal(expected, 0)
    lengths, rows, weights = neighbours.largest_of_product(matrix, matrix, 5)
    assert np.allclose(expected[np.arange(30).repeat(lengths), rows], weights)
    assert np.allclose(np.sort(weights.reshape(30, 5)), np.sort(expected)[:, -5:])


def test_pairs_weigh_by_gap_direction_and_age():
    events = [("new", item, 400 * DAY + n) for n, item in enumerate("012")]
    events += [("old", item, n) for n, item in enumerate("034")] + [
        (f"f{n}", "5", n * DAY) for n in range(400)
    ]
    data = planted.dataset(planted.catalogue(6), events)
    pairs, following = (weights_of(fitted(name, data), data) for name in ("pairs", "next"))
    assert pairs[0, 2] / pairs[0, 1] == pytest.approx(0.5, rel=1e-3)
    assert pairs[1, 0] / pairs[1, 2] == pytest.approx(0.7, rel=1e-3)
    assert pairs[0, 3] < 0.1 * pairs[0, 1]
    assert following[1, 0] == 0 < following[1, 2]


def test_orders_pair_only_what_was_bought_at_once():
    data = planted.dataset(planted.catalogue(4), [("u", "0", 1), ("u", "1", 1), ("u", "2", 2), ("v", "3", 2)])
    assert np.argwhere(weights_of(fitted("orders", data), data)).tolist() == [[0, 1], [1, 0]]
    assert fitted("orders", planted.dataset()) is None


def test_an_item_that_people_come_back_for_has_the_higher_rate():
    events = [
        (f"u{n}", item, day * DAY)
        for n in range(30)
        for day, items in enumerate(["01", "0", "02"])
        for item in items
    ]
    data = planted.dataset(planted.catalogue(3), events)
    learned = fitted("repeats", data)
    milk, kettle = (learned.tables["rates"][data.item_ids.row(id)] for id in "01")
    assert (milk > 0.8, kettle < 0.2, learned.facts["share of repeats"]) == (True, True, 0.4)


@pytest.mark.parametrize(("hours_in_fashion", "follows_hours"), [(3, True), (10**6, False)])
def test_the_trend_follows_the_last_hours_only_where_fashions_change(hours_in_fashion, follows_hours):
    rng = np.random.default_rng(0)
    times = np.sort(rng.integers(100 * HOUR, size=6000))
    items = (
        times // (hours_in_fashion * HOUR) * 3 + rng.geometric(0.3 if follows_hours else 0.03, 6000)
    ) % 120
    data = planted.dataset(
        events=[(f"u{n}", str(item), time) for n, (item, time) in enumerate(zip(items, times, strict=True))]
    )
    blend = fitted("popular", data).tables["blend"]
    assert blend.sum() == pytest.approx(1)
    assert (blend[: SPANS.index("6 hours")].sum() > 0.5) == follows_hours
