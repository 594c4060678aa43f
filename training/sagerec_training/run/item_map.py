"""Lays items out on a plane, so that neighbours in the embedding lie close together."""

import numpy as np

from sagerec_index.version.arrays import Array, unit_rows
from sagerec_training.models.content import main_axes

_MAX_POINTS = 4000
_NEIGHBOURS = 12
_STRANGERS = 12
_SETTLING_ROUNDS = 200
_SPREADING_ROUNDS = 60
_SPREADING_RATE = 0.4
_CELLS = 96
_MARGIN = 10  # cells that the outermost clusters may spread into
_BLUR = 1.5  # cells
_ROOMY_CELLS = 2600  # points feel crowded where they lie closer than if they all shared this many


def most_taken(popularity: Array) -> Array:
    """The rows that the map shows."""
    return np.argsort(-popularity, kind="stable")[:_MAX_POINTS]


def item_map(vectors: Array) -> Array:
    """Two coordinates between 0 and 1 for each vector."""
    centred = vectors - vectors.mean(0)
    unit = unit_rows(centred)
    count = min(_NEIGHBOURS, len(vectors) - 1)
    neighbours = np.argpartition(unit @ -unit.T, count, axis=1)[:, : count + 1]
    start = unit @ main_axes(unit, 2)
    places = _settle((start[:, 0] + 1j * start[:, -1]).astype(np.complex64) * 10, neighbours)
    settled = _fitted(np.stack([places.real, places.imag], axis=1), outliers=0.002)
    return _fitted(_spread(settled), outliers=0)


def _settle(places: Array, neighbours: Array) -> Array:
    """UMAP's forces, on complex numbers: neighbours attract, and random others repel."""
    rng = np.random.default_rng(0)
    for rate in np.linspace(0.5, 0.01, _SETTLING_ROUNDS, dtype=np.float32):
        towards = places[neighbours] - places[:, None]
        away = places[:, None] - places[rng.integers(len(places), size=(len(places), _STRANGERS))]
        distance = away.real**2 + away.imag**2
        pull = (towards / (1 + towards.real**2 + towards.imag**2)).sum(1)
        push = (away / ((0.1 + distance) * (1 + distance))).sum(1)
        places = places + rate * (pull + 2 * push)
    return places


def _spread(points: Array) -> Array:
    """Clusters settle so tightly that their dots hide each other, so crowded places flow outwards."""
    line = np.arange(_CELLS)
    blur = np.exp(-(((line[:, None] - line) / _BLUR) ** 2) / 2)
    blur /= blur[_CELLS // 2].sum()
    jitter = np.random.default_rng(0).normal(0, 0.1, points.shape)  # or equal points would never part
    places: Array = _MARGIN + points * (_CELLS - 2 * _MARGIN) + jitter
    for _ in range(_SPREADING_ROUNDS):
        cells, shares = _corners(places)
        crowd = np.bincount(cells.ravel(), shares.ravel(), _CELLS**2).reshape(_CELLS, _CELLS)
        pressure = np.log1p(blur @ crowd @ blur * _ROOMY_CELLS / len(points))
        slopes = [(slope.ravel()[cells] * shares).sum(0) for slope in np.gradient(pressure)]
        places -= _SPREADING_RATE * np.stack(slopes, axis=1)
    return places


def _corners(points: Array) -> tuple[Array, Array]:
    """The four cells around each point, as flat indexes, and their bilinear shares of it."""
    first = points.astype(int).clip(0, _CELLS - 2)
    x, y = (points - first).clip(0, 1).T
    cells = first @ np.array([_CELLS, 1]) + np.array([[0], [1], [_CELLS], [_CELLS + 1]])
    return cells, np.array([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])


def _fitted(points: Array, outliers: float) -> Array:
    """Fills the unit square. A share of outliers on each side is moved in to its edge."""
    low, high = np.quantile(points, [outliers, 1 - outliers], axis=0)
    scaled: Array = 0.5 + (points - (low + high) / 2) / (high - low).clip(1e-9)
    return scaled.clip(0, 1).astype(np.float32)
