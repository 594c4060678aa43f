"""The answers that one worker keeps."""

from collections import OrderedDict

_BYTES_FOR_EACH_ENTRY = 300  # the headers of two objects, slots of the table and a node of the list


class MemoryCache:
    """Drops the least recently used answers, to stay within a number of bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._answers: OrderedDict[bytes, bytes] = OrderedDict()
        self.size = 0

    def get(self, key: bytes) -> bytes | None:
        answer = self._answers.get(key)
        if answer:
            self._answers.move_to_end(key)
        return answer

    def put(self, key: bytes, answer: bytes) -> None:
        size = _size(key, answer)
        if size > self._capacity // 16 or key in self._answers:
            return
        self._answers[key] = answer
        self.size += size
        while self.size > self._capacity:
            self.size -= _size(*self._answers.popitem(last=False))


def _size(key: bytes, answer: bytes) -> int:
    return len(key) + len(answer) + _BYTES_FOR_EACH_ENTRY
