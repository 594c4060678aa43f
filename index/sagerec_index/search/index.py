"""Finds the items with the largest product with a query, among those that a filter admits."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from sagerec_index.arrays import Array, Ragged

QuerySampler = Callable[[int, int | None], Array]
"""Gives this many query vectors as the service builds them, steered towards a genre or not."""


class Subset:
    def __init__(self, index: faiss.Index, mask: Array) -> None:
        self._index = index
        self._bits = np.packbits(mask, bitorder="little")
        self._selector = faiss.IDSelectorBitmap(self._bits)
        self._count = int(mask.sum())

    def search(self, query: Array, count: int) -> Array:
        """The best `count` rows, or all if there are fewer, in any order."""
        count = min(count, self._count)
        if not count:
            return np.empty(0, np.int64)
        _, rows = self._index.search(query[None], count, params=faiss.SearchParameters(sel=self._selector))
        return rows[0]


class VectorIndex:
    def __init__(self, folder: Path, name: str, vectors: Array, report: dict[str, Any]) -> None:
        self._index = faiss.read_index(str(folder / f"{name}.faiss"), faiss.IO_FLAG_MMAP_IFC)

    def subset(self, mask: Array, needs: Sequence[tuple[int, ...]]) -> Subset:
        """Every row that `mask` marks has a genre from each group of `needs`."""
        return Subset(self._index, mask)


def build_index(
    folder: Path, name: str, vectors: Array, genre_members: Ragged, sample_queries: QuerySampler, kind: str
) -> dict[str, Any]:
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    faiss.write_index(index, str(folder / f"{name}.faiss"))
    return {"kind": "exact"}
