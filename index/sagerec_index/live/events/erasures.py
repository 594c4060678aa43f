"""Who was erased, as salted hashes, which can confirm an id but don't hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from sagerec_index.live.events.rows import key_of
from sagerec_index.version.arrays import Array


class Erasure(NamedTuple):
    position: int
    """In the event log. A version whose `log_position` is lower may hold the person."""
    time: int
    """Microseconds since 1970."""


@dataclass(frozen=True)
class Erasures:
    salt: bytes = b""
    by_hash: dict[bytes, Erasure] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.by_hash)

    def __or__(self, later: "Erasures") -> "Erasures":
        return Erasures(later.salt, self.by_hash | later.by_hash) if later else self

    def hash_of(self, user_id: str) -> bytes:
        return self._hash(key_of(user_id))

    def of(self, user_id: str) -> Erasure | None:
        return self.by_hash.get(self.hash_of(user_id)) if self.by_hash else None

    def times(self, user_ids: Sequence[str]) -> dict[str, int]:
        """Picks the erased people, with the time of their latest erasure."""
        return {id: erasure.time for id in user_ids if (erasure := self.of(id))}

    def find(self, hashes: Array) -> dict[int, Erasure]:
        """The same by place in `hashes` [n], which are those of `Ids`."""
        keys = hashes.astype(np.int64).tolist() if self.by_hash else []
        found = map(self.by_hash.get, map(self._hash, keys))
        return {place: erasure for place, erasure in enumerate(found) if erasure}

    def _hash(self, key: int) -> bytes:
        return blake2b(key.to_bytes(8, "little", signed=True), digest_size=16, salt=self.salt).digest()
