"""The second stage: a small network that weighs every model's signals, fitted for each question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from sagerec_index.compiled import FLOAT_ROWS, FLOATS, compiled
from sagerec_index.scorers.interface import Signals
from sagerec_index.version.arrays import Array
from sagerec_index.version.models import ModelFiles

_TABLES = ("limits", "weights", "output")
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Ranker:
    """A linear term plus a layer of ReLU units. Its scores are logits."""

    signals: Sequence[str]
    limits: Array
    """[2, signals, 1]: the range that it was fitted on. It has learned nothing about values beyond."""
    weights: Array
    """[1 + units, signals + 1]: the first row is the linear term, and the last column the bias."""
    output: Array
    """[units]"""

    @classmethod
    def linear(cls, weights: Mapping[str, float]) -> Self:
        limits = np.array([-1e30, 1e30], np.float32)[:, None, None].repeat(len(weights), 1)
        return cls(
            list(weights), limits, np.array([[*weights.values(), 0]], np.float32), np.empty(0, np.float32)
        )

    @classmethod
    def all_of(cls, files: ModelFiles) -> dict[str, Self]:
        """By question."""
        return {
            question: cls(signals, *(files.tables[f"{question}.{name}"] for name in _TABLES))
            for question, signals in files.described.facts["signals"].items()
        }

    def tables(self, question: str) -> dict[str, Array]:
        return {f"{question}.{name}": getattr(self, name) for name in _TABLES}

    def __call__(self, signals: Signals, count: int) -> Array:
        """[count]. A signal that is missing counts as 0."""
        inputs = np.zeros((len(self.signals) + 1, count), np.float32)
        for names, values in signals.items():
            inputs[self._places(names)] = values
        return self.logits(inputs[:-1])

    def logits(self, inputs: Array) -> Array:
        """[rows], from `inputs` [signals, rows]."""
        return _logits(np.ascontiguousarray(inputs, np.float32), *self._parts)

    @cached_property
    def _places(self) -> Callable[[str | tuple[str, ...]], int | slice | Array]:
        return cache(partial(_places_among, self.signals))

    @cached_property
    def _parts(self) -> list[Array]:
        assert self.weights.shape == (1 + len(self.output), 1 + self.limits.shape[1])
        parts = self.limits[:, :, 0], self.weights, self.output
        return [np.ascontiguousarray(part, np.float32) for part in parts]


def flattened(signals: Signals, count: int) -> tuple[tuple[str, ...], Array]:
    """Their names, and [names, count]."""
    names = tuple(name for key in signals for name in ([key] if isinstance(key, str) else key))
    inputs, start = np.empty((len(names), count), np.float32), 0
    for key, values in signals.items():
        end = start + (1 if isinstance(key, str) else len(key))
        inputs[start:end], start = values, end
    return names, inputs


def _places_among(known: Sequence[str], names: str | tuple[str, ...]) -> int | slice | Array:
    """An unknown name has the place after the last."""
    if isinstance(names, str):
        return known.index(names) if names in known else len(known)
    places = np.array([_places_among(known, name) for name in names])
    return slice(places[0], places[-1] + 1) if (np.diff(places) == 1).all() else places


@compiled(FLOAT_ROWS, FLOAT_ROWS, FLOAT_ROWS, FLOATS, checked=False)  # so that its loops are vectorised
def _logits(inputs: Array, limits: Array, weights: Array, output: Array) -> Array:
    signals, count = inputs.shape
    assert signals == limits.shape[1]
    logits = np.zeros(count, np.float32)
    clipped, sums = np.zeros((signals, _ROWS_AT_ONCE), np.float32), np.empty(_ROWS_AT_ONCE, np.float32)
    for start in range(0, count, _ROWS_AT_ONCE):
        own = logits[start : start + _ROWS_AT_ONCE]
        for signal in range(signals):
            values, low, high = inputs[signal, start:], limits[0, signal], limits[1, signal]
            for row in range(len(own)):
                clipped[signal, row] = min(max(values[row], low), high)
        for unit in range(len(weights)):
            sums[:] = weights[unit, signals]
            for signal in range(signals):
                weight, values = weights[unit, signal], clipped[signal]
                for row in range((len(own) + 31) & -32):  # whole vectors, with no slow remainder
                    sums[row] += weight * values[row]
            for row in range(len(own)):
                own[row] += output[unit - 1] * max(sums[row], np.float32(0)) if unit else sums[row]
    return logits
