"""The one translation between ids and row numbers."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Texts


class Ids:
    """Distinct strings, ordered by a fixed hash.

    The order depends on neither the files' row order nor the ids' spelling, so a tie broken by row
    favours nothing, and a look-up needs no table built at start-up.
    """

    def __init__(self, hashes: Array, texts: Texts) -> None:
        self.hashes = hashes
        self._texts = texts

    @classmethod
    def of(cls, ids: Sequence[str]) -> tuple[Self, Array]:
        """Returns the ids, and for each row its position in `ids`."""
        encoded = [text.encode() for text in ids]
        hashes = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))
        order = np.argsort(hashes, kind="stable")
        return cls(hashes[order], Texts.of(encoded[position] for position in order.tolist())), order

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        return cls(arrays.load(folder, f"{name}.hashes"), Texts.load(folder, name))

    def save(self, folder: Path, name: str) -> None:
        arrays.save(folder, f"{name}.hashes", self.hashes)
        self._texts.save(folder, name)

    def __len__(self) -> int:
        return len(self.hashes)

    def __getitem__(self, row: int) -> str:
        return self._texts[row].decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def row(self, id: str) -> int | None:
        encoded, hashes = id.encode(errors="surrogatepass"), self.hashes.data
        wanted = xxh3_64_intdigest(encoded)
        row = bisect_left(hashes, wanted)
        while row < len(hashes) and hashes[row] == wanted:
            if self._texts[row] == encoded:
                return row
            row += 1
        return None

    def rows(self, ids: Sequence[str]) -> list[int | None]:
        """As `row` for each, but searching side by side, which is quicker among a million."""
        encoded, texts = [id.encode(errors="surrogatepass") for id in ids], self._texts
        wanted = np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded))
        places = self.hashes.searchsorted(wanted).clip(max=len(self) - 1).tolist()
        found = zip(ids, encoded, places, strict=True)
        return [row if row >= 0 and texts[row] == text else self.row(id) for id, text, row in found]
