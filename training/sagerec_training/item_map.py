"""Lays items out on a plane, so that neighbours in the embedding lie close together."""

import numpy as np

from sagerec_index.arrays import Array
from sagerec_training.content import main_axes

_MAX_POINTS = 4000
_NEIGHBOURS = 8
_STRANGERS = 16
_ROUNDS = 200


def most_taken(popularity: Array) -> Array:
    """The rows that the map shows."""
    return np.argsort(-popularity, kind="stable")[:_MAX_POINTS]


def item_map(vectors: Array) -> Array:
    """Two coordinates between 0 and 1 for each vector."""
    centred = vectors - vectors.mean(0)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    count = min(_NEIGHBOURS, len(vectors) - 1)
    neighbours = np.argpartition(unit @ -unit.T, count, axis=1)[:, : count + 1]
    start = unit @ main_axes(unit, 2)
    places = _settle((start[:, 0] + 1j * start[:, -1]).astype(np.complex64) * 10, neighbours)
    points = np.stack([places.real, places.imag], axis=1)
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    scaled: Array = ((points - low) / (high - low).clip(1e-9)).clip(0, 1)
    return scaled.astype(np.float32)


def _settle(places: Array, neighbours: Array) -> Array:
    """UMAP's forces, on complex numbers: neighbours attract, and random others repel."""
    rng = np.random.default_rng(0)
    for rate in np.linspace(0.5, 0.01, _ROUNDS, dtype=np.float32):
        towards = places[neighbours] - places[:, None]
        away = places[:, None] - places[rng.integers(len(places), size=(len(places), _STRANGERS))]
        distance = away.real**2 + away.imag**2
        pull = (towards / (1 + towards.real**2 + towards.imag**2)).sum(1)
        push = (away / ((0.1 + distance) * (1 + distance))).sum(1)
        places = places + rate * (pull + 2 * push)
    return places
