import numpy as np
import pytest

from sagerec_training.run.item_map import item_map


@pytest.fixture(scope="module")
def clubs():
    """Eight tight clubs of 100 vectors, and where the map puts them."""
    rng = np.random.default_rng(0)
    club = np.arange(800) % 8
    vectors = rng.standard_normal((8, 24))[club] + 0.2 * rng.standard_normal((800, 24))
    return club, item_map(vectors.astype(np.float32))


def test_the_nearest_point_belongs_to_the_same_club(clubs):
    club, points = clubs
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.eye(len(points))
    assert (club[distances.argmin(1)] == club).mean() > 0.95


def test_few_dots_hide_each_other(clubs):
    _, points = clubs
    assert len(np.unique((points * 150).astype(int), axis=0)) > 0.85 * len(points)


@pytest.mark.parametrize("count", [1, 2, 3, 40])
def test_few_and_equal_vectors_get_places_of_their_own(count):
    points = item_map(np.ones((count, 4), np.float32))
    assert points.min() >= 0
    assert points.max() <= 1
    assert len(np.unique(points, axis=0)) == count
