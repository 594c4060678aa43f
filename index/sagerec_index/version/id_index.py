"""Finds ids and SKUs by any part of them, through their runs of three bytes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from sagerec_index.version.arrays import Array, Ragged

EDGE = b"\n"
"""Stands before and after each id, so that a part can ask for the id's beginning or for all of it."""

_PUNCTUATION = re.compile(r"[\W_]+")
_MAX_BUCKETS = 2**16
_FEW_ROWS = 100


@dataclass(frozen=True)
class IdIndex:
    trigrams: Ragged
    """For each hash of three bytes, the rows of the ids that hold them, ascending."""

    @classmethod
    def of(cls, ids: Iterable[str]) -> Self:
        texts = [EDGE + plain_id(id) + EDGE for id in ids]
        buckets = min(_MAX_BUCKETS, 16 * len(texts) + 1)
        owners = np.arange(len(texts), dtype=np.int32).repeat(np.fromiter(map(len, texts), np.int64))
        within = owners[:-2] == owners[2:]
        return cls(Ragged.grouped(_hashes(b"".join(texts), buckets)[within], owners[:-2][within], buckets))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Ragged.load(folder, "id_trigrams"))

    def save(self, folder: Path) -> None:
        self.trigrams.save(folder, "id_trigrams")

    def candidates(self, part: bytes) -> Array:
        """The rows of all ids that hold `part`, and of some others. It needs three bytes to find any."""
        lists = sorted((self.trigrams[n] for n in set(_hashes(part, len(self.trigrams)).tolist())), key=len)
        rows = lists[0] if lists else self.trigrams.values[:0]
        for others in lists[1:]:
            if len(rows) <= _FEW_ROWS or len(rows) > len(self.trigrams):  # not worth it, or too dear
                break
            rows = rows[others[others.searchsorted(rows).clip(max=len(others) - 1)] == rows]
        return rows


def plain_id(text: str) -> bytes:
    """Without case and punctuation, which people rarely type as the catalogue has them."""
    return _PUNCTUATION.sub("", text).casefold().encode()


def _hashes(text: bytes, buckets: int) -> Array:
    codes = np.frombuffer(text, np.uint8).astype(np.uint32)
    mixed = (codes[:-2] << 16 | codes[1:-1] << 8 | codes[2:]) * np.uint32(0x9E3779B1)
    return ((mixed >> 16) % buckets).astype(np.uint16)
