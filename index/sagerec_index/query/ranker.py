"""The second stage: a small network that weighs every model's signals, fitted for each question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sagerec_index.scorers.interface import Signals
from sagerec_index.version.arrays import Array
from sagerec_index.version.models import ModelFiles

_TABLES = ("limits", "weights", "output")
_ZERO = np.zeros((), np.float32)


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
        inputs = np.zeros((len(self.signals), count), np.float32)
        for name, values in signals.items():
            if (place := self._places.get(name)) is not None:
                inputs[place] = values
        return self.logits(inputs)

    def logits(self, inputs: Array) -> Array:
        """[rows], from `inputs` [signals, rows]."""
        inputs = np.maximum(inputs, self.limits[0])
        sums = self.weights[:, :-1] @ np.minimum(inputs, self.limits[1], out=inputs)
        sums += self.weights[:, -1:]
        logits: Array = sums[0] + self.output @ np.maximum(sums[1:], _ZERO, out=sums[1:])
        return logits

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.signals)}
