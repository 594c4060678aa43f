"""Spreads many small computations over the machine's cores."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import islice
from threading import Thread
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")

_FIRST_CHUNK, _CHUNK = 20, 100
_function: Callable[[Any], Any]


def mapped(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """As `map`. On Linux, all but the first chunk run in forks, which share what this process has loaded.

    `function` must use no connection or thread of this process.
    """
    tasks, cores = iter(tasks), len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    if cores == 1:
        yield from map(function, tasks)
        return
    yield from map(function, islice(tasks, _FIRST_CHUNK))
    pending: deque[Future[list[Result]]] = deque()
    with ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _start, (function,)) as pool:
        while chunk := list(islice(tasks, _CHUNK)):
            pending.append(pool.submit(_run, chunk))
            if len(pending) > 2 * cores:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    Thread(target=_end_with_parent, daemon=True).start()


def _run(chunk: list[Any]) -> list[Any]:
    return [_function(task) for task in chunk]


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
