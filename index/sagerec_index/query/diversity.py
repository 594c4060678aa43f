"""Maximal marginal relevance: each pick trades its score against its likeness to earlier picks."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from sagerec_index.live.vectors import PatchedTable
from sagerec_index.schema.requests import MAX_RESULTS
from sagerec_index.version.arrays import unit_rows

Ranked = Iterator[tuple[int, float]]
"""Rows with their logits, in a list's order."""

# The list grows to these lengths in turn. They don't depend on k, so pages are slices of one list.
_LENGTHS = (20, 100, MAX_RESULTS)
_POOL_FOR_EACH_PICK = 5
_MAX_SPREAD = 0.8


def diversified(ranked: Ranked, vectors: PatchedTable, diversity: float) -> Ranked:
    spread, chosen = _MAX_SPREAD * diversity, list[int]()
    pool: dict[int, float] = {}
    for length in _LENGTHS:
        pool.update(islice(ranked, _POOL_FOR_EACH_PICK * length - len(pool)))
        if not pool:
            return
        rows, logits = list(pool), np.fromiter(pool.values(), np.float32)
        directions = unit_rows(vectors[np.array(rows)])
        closeness = (directions @ unit_rows(vectors[np.array(chosen, np.int64)]).T).max(1, initial=0)
        relevance = (1 - spread) * (logits - logits[-1]) / (logits[0] - logits[-1] or 1)
        for _ in range(min(length - len(chosen), len(rows))):
            pick = int((relevance - spread * closeness).argmax())
            chosen.append(rows[pick])
            yield rows[pick], pool.pop(rows[pick])
            relevance[pick] = -np.inf
            np.maximum(closeness, directions @ directions[pick], out=closeness)
    yield from pool.items()
    yield from ranked
