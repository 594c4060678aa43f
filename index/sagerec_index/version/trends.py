"""How many people took each item lately, at several half-lives."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array
from sagerec_index.version.events import SECOND

HOUR, DAY = 3600, 86_400
HALF_LIVES = {
    "15 minutes": HOUR / 4,
    "hour": HOUR,
    "6 hours": 6 * HOUR,
    "day": DAY,
    "week": 7 * DAY,
    "month": 30 * DAY,
}
SPANS = (*HALF_LIVES, "ever")
DEFAULT_BLEND = np.array([0.02, 0.04, 0.04, 0.1, 0.1, 0.2, 0.5], np.float32)
"""The weights of the spans, where the data can't show which predict best."""

_LONGEST_GAP = DAY * SECOND
_PRIOR_PEOPLE = 30  # a span with fewer events than this mostly follows the next longer one
_PRIOR_TAKERS = np.array([0] * len(HALF_LIVES) + [0.2], np.float32)  # so that no share is zero


@dataclass(frozen=True)
class Clock:
    """The site's own time, in which a gap with no events lasts at most a day."""

    gap_starts: Array
    skipped: Array
    """[gaps + 1]: the microseconds that are left out after that many gaps."""
    newest: int

    @classmethod
    def of(cls, times: Array) -> "Clock":
        return cls(np.empty(0, np.int64), np.zeros(1, np.int64), int(times.min())).after(times)

    def until(self, newest: int) -> "Clock":
        """The clock as it was at an earlier event."""
        gaps = self.gap_starts.searchsorted(newest)
        return Clock(self.gap_starts[:gaps], self.skipped[: gaps + 1], newest)

    def after(self, times: Array) -> "Clock":
        """The clock once events with these times have happened too."""
        later = np.sort(np.append(times[times > self.newest], self.newest))
        gaps = np.flatnonzero(np.diff(later) > _LONGEST_GAP)
        more = self.skipped[-1] + np.cumsum(later[gaps + 1] - later[gaps] - _LONGEST_GAP)
        return Clock(np.append(self.gap_starts, later[gaps]), np.append(self.skipped, more), int(later[-1]))

    def seconds(self, times: Array) -> Array:
        times = np.minimum(times, self.newest + _LONGEST_GAP)
        seconds: Array = (times - self.skipped[self.gap_starts.searchsorted(times)]) / SECOND
        return seconds

    @cached_property
    def now(self) -> float:
        return float(self.newest - self.skipped[-1]) / SECOND


@dataclass(frozen=True, eq=False)
class Trends:
    """Never changes. Each table ends in a blank row, which stands for any item that is added later."""

    clock: Clock
    counts: Array
    """[items + 1, spans]: people, decayed to now. Only "ever" counts an item's latest taker, so that one
    person makes no trend."""
    latest: Array
    """[items + 1]: when each item was last taken, in the clock's seconds, or else NaN."""

    @classmethod
    def empty(cls, size: int, start: int = 0) -> Self:
        clock = Clock.of(np.array([start]))
        return cls(clock, np.zeros((size + 1, len(SPANS)), np.float32), np.full(size + 1, np.nan))

    @classmethod
    def of(cls, size: int, items: Array, times: Array | None) -> "Trends":
        """From one entry for each person and item."""
        if times is not None and len(times):
            return cls.empty(size, int(times.min())).counting(size, items, times, np.ones(len(items)))
        trends = cls.empty(size)
        trends.counts[:-1, -1] = np.bincount(items, minlength=size)
        return trends

    @classmethod
    def load(cls, folder: Path) -> Self:
        gap_starts, skipped, counts, latest = (
            arrays.load(folder, f"trend_{name}") for name in ("gaps", "skipped", "counts", "latest")
        )
        return cls(Clock(gap_starts[:-1], skipped, int(gap_starts[-1])), counts, latest)

    def save(self, folder: Path) -> None:
        gaps = np.append(self.clock.gap_starts, self.clock.newest)
        tables = {"gaps": gaps, "skipped": self.clock.skipped, "counts": self.counts, "latest": self.latest}
        for name, table in tables.items():
            arrays.save(folder, f"trend_{name}", table)

    def at(self, clock: Clock) -> "Trends":
        decay = np.exp2((self.clock.now - clock.now) / np.array([*HALF_LIVES.values(), np.inf]))
        return replace(self, clock=clock, counts=self.counts * decay.astype(np.float32))

    def counting(self, size: int, items: Array, times: Array, people: Array) -> "Trends":
        """The trends of `size` items after these events, each of which stands for so many `people`."""
        aged = self.at(self.clock.after(times))
        grown = np.arange(size + 1).clip(max=len(self.counts) - 1)
        counts, earlier_last, last = aged.counts[grown], self.latest[grown], self.latest[grown]
        seconds = aged.clock.seconds(times)
        np.fmax.at(last, items, seconds)
        # Whoever was an item's latest taker counts from now on, and the new one doesn't yet.
        moved = np.flatnonzero((last != earlier_last) & ~np.isnan(last))
        rows = np.concatenate([items, moved, moved])
        ages = aged.clock.now - np.concatenate(
            [seconds, np.nan_to_num(earlier_last[moved], nan=-np.inf), last[moved]]
        )
        signs = np.concatenate([people, np.ones(len(moved)), -np.ones(len(moved))])
        for span, half_life in enumerate(HALF_LIVES.values()):
            counts[:, span] += np.bincount(rows, signs * np.exp2(-ages / half_life), size + 1).clip(0)
        counts[:, -1] += np.bincount(items, people, size + 1)
        return Trends(aged.clock, counts, last)

    def shares(self, rows: Array) -> Array:
        """[spans, rows]: each item's share of all that was taken."""
        shares: Array = self.smoothing @ (self.counts.take(rows, axis=0, mode="clip") + _PRIOR_TAKERS).T
        return shares

    def blended(self, blend: Array) -> Array:
        """[items + 1]: the shares, weighted by `blend` [spans]. Equal counts give equal results."""
        blended: Array = np.vecdot(self.counts + _PRIOR_TAKERS, blend @ self.smoothing)
        return blended

    @cached_property
    def smoothing(self) -> Array:
        """[spans, spans]: turns counts into shares, each of which leans on that of the next longer span."""
        totals, matrix = self.counts.sum(0, dtype=np.float64), np.eye(len(SPANS))
        matrix[-1] /= totals[-1] + _PRIOR_TAKERS[-1] * len(self.counts)
        for span in reversed(range(len(HALF_LIVES))):
            matrix[span] = (matrix[span] + _PRIOR_PEOPLE * matrix[span + 1]) / (totals[span] + _PRIOR_PEOPLE)
        return matrix.astype(np.float32)
