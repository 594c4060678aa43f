"""How queries and changes to the catalogue share a process."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, get_ident

_LARGE_CHANGE = 100
_TURN_SECONDS = 0.003
_large_changes: set[object] = set()


@contextmanager
def taking_turns(item_count: int) -> Iterator[None]:
    """While a large change is worked out, this process's queries leave every other few milliseconds to it.

    On a core that queries keep busy, a thread otherwise gets about a fifteenth of the interpreter's time.
    """
    mark = object()
    if item_count >= _LARGE_CHANGE:
        _large_changes.add(mark)
    try:
        yield
    finally:
        _large_changes.discard(mark)


class ReadersLock:
    """Entering it is reading, which may nest. A writer holds it alone, and goes before new readers.

    Every query enters it, so a reader takes no mutex unless a writer is about, and costs a tenth of what
    locks built on `threading.Condition` do. Each side announces itself first and then looks for the other.
    """

    def __init__(self) -> None:
        self._depths: dict[int, int] = {}
        self._writer = Lock()
        self._reader_left = Event()

    def __enter__(self) -> None:
        thread = get_ident()
        if _large_changes and thread not in self._depths:
            time.sleep(max(0, _TURN_SECONDS - time.monotonic() % (2 * _TURN_SECONDS)))
        depth = self._depths[thread] = self._depths.get(thread, 0) + 1
        if depth == 1 and self._writer.locked():
            self.__exit__()
            with self._writer:
                self._depths[thread] = 1

    def __exit__(self, *_: object) -> None:
        thread = get_ident()
        if self._depths[thread] > 1:
            self._depths[thread] -= 1
            return
        del self._depths[thread]
        if self._writer.locked():
            self._reader_left.set()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The thread must not be reading, and must not start to."""
        with self._writer:
            while self._depths:
                self._reader_left.wait()
                self._reader_left.clear()
            yield
