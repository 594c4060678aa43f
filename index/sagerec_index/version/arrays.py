"""Arrays as a version stores them: `.npy` files, mapped into memory so that workers share them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def save(folder: Path, name: str, array: Array) -> None:
    np.save(folder / f"{name}.npy", np.ascontiguousarray(array), allow_pickle=False)


def load(folder: Path, name: str) -> Array:
    # A plain view, because indexing the memmap subclass is several times slower.
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))


def load_all(folder: Path) -> dict[str, Array]:
    return {file.stem: load(folder, file.stem) for file in folder.glob("*.npy")}


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, joined."""
    offsets = offsets_of(lengths)
    positions: Array = (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])
    return positions


def largest(values: Array, count: int) -> Array:
    """The places of the `count` largest values, largest first. Of equal ones, the earlier come first."""
    costs = -values
    if len(values) <= 2 * count:
        return costs.argsort(kind="stable")[:count]
    parted = costs.copy()
    parted.partition(count - 1)
    places = (costs <= parted[count - 1]).nonzero()[0]
    found: Array = places[costs[places].argsort(kind="stable")[:count]]
    return found


def sorted_with_places(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and their old places. It is several times quicker than a stable argsort.

    A key and a place have to fit 63 bits together.
    """
    bits = len(keys).bit_length()
    packed = keys.astype(np.int64) << bits | np.arange(len(keys))
    packed.sort()
    places = packed & (1 << bits) - 1
    packed >>= bits
    return packed, places


def unit_rows(vectors: Array) -> Array:
    """Each row at length 1. A row of zeros stays as it is."""
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit


def scramble(hashes: Array, seed: int = 0) -> Array:
    """SplitMix64's finaliser: unrelated 64-bit values for related inputs."""
    mixed: Array = hashes + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


@dataclass(frozen=True)
class Ragged:
    """Lists of different lengths: list `i` is `values[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    values: Array

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> Self:
        offsets = offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
        return cls(offsets, np.fromiter(chain.from_iterable(lists), np.int32, offsets[-1]))

    @classmethod
    def numbering(cls, lists: Iterable[Iterable[str]]) -> tuple[Self, list[str]]:
        """Each list's distinct strings as numbers, and the sorted strings that the numbers stand for."""
        first_seen: defaultdict[str, int] = defaultdict(count().__next__)
        lengths, values = array("q"), array("i")
        for strings in lists:
            lengths.append(len(distinct := dict.fromkeys(strings)))
            values.extend(map(first_seen.__getitem__, distinct))
        names = sorted(first_seen)
        renumbered = np.argsort([first_seen[name] for name in names]).astype(np.int32)
        return cls(offsets_of(np.asarray(lengths)), renumbered[np.asarray(values)]), names

    @classmethod
    def grouped(cls, owners: Array, values: Array, size: int) -> Self:
        """Puts each value in its owner's list, and keeps their order."""
        order = sorted_with_places(owners)[1]
        return cls(offsets_of(np.bincount(owners, minlength=size)), values.take(order, axis=0))

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(load(folder, f"{name}.offsets"), load(folder, f"{name}.values"))

    def save(self, folder: Path, name: str) -> None:
        save(folder, f"{name}.offsets", self.offsets)
        save(folder, f"{name}.values", self.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """For each value, the number of its list."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def take(self, rows: Array) -> "Ragged":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(offsets_of(lengths), self.values[spans(self.offsets[rows], lengths)])

    def where(self, keep: Array) -> "Ragged":
        """The same lists, with only the values that `keep` marks."""
        return Ragged(offsets_of(keep)[self.offsets], self.values[keep])

    def inverted(self, size: int) -> "Ragged":
        """For each value below `size`, the lists that hold it, in ascending order."""
        return Ragged.grouped(self.values, self.owners, size)


class Texts:
    """Byte strings in one block, so that a million of them open at no cost."""

    def __init__(self, block: Ragged) -> None:
        self._block = block
        self._offsets = block.offsets.data
        self._bytes = block.values.data

    @classmethod
    def of(cls, texts: Iterable[bytes]) -> Self:
        block = BytesIO()
        lengths = np.fromiter(map(block.write, texts), np.int64)
        return cls(Ragged(offsets_of(lengths), np.frombuffer(block.getvalue(), np.uint8)))

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(Ragged.load(folder, name))

    def save(self, folder: Path, name: str) -> None:
        self._block.save(folder, name)

    def __reduce__(self) -> tuple[type[Self], tuple[Ragged]]:
        return type(self), (self._block,)

    def __len__(self) -> int:
        return len(self._block)

    def __getitem__(self, row: int) -> bytes:
        return self._bytes[self._offsets[row] : self._offsets[row + 1]].tobytes()
