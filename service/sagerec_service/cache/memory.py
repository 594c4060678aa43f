"""The answers that one worker keeps."""

from collections import OrderedDict
from collections.abc import Hashable

_BYTES_FOR_EACH_ENTRY = 500  # the headers of its objects, a slot of the table and a node of the list


class MemoryCache:
    """Drops the least recently used answers, to stay within a number of bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[bytes, int]] = OrderedDict()
        self.size = 0

    def get(self, key: Hashable) -> bytes | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def put(self, key: Hashable, answer: bytes, key_size: int) -> None:
        size = key_size + len(answer) + _BYTES_FOR_EACH_ENTRY
        if size > self._capacity // 16 or key in self._entries:
            return
        self._entries[key] = answer, size
        self.size += size
        while self.size > self._capacity:
            _, (_, freed) = self._entries.popitem(last=False)
            self.size -= freed
