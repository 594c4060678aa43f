"""Runs slow work beside the event loop, from a queue with a bound."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sagerec_service.problems import abandoned, busy
from sagerec_service.routing import FastRequest

Result = TypeVar("Result")


class BoundedThreads:
    """For the event loop only."""

    def __init__(self, name: str, threads: int, max_waiting: int) -> None:
        self._name = name
        self._pool = ThreadPoolExecutor(threads, name)
        self._room = threads + max_waiting

    async def run(self, request: FastRequest, work: Callable[[], Result]) -> Result:
        def unless_abandoned() -> Result:
            drop_if_abandoned(request)
            return work()

        if not self._room:
            raise busy(f"too many {self._name} are waiting")
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, unless_abandoned)
        finally:
            self._room += 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def drop_if_abandoned(request: FastRequest) -> None:
    if request.is_abandoned:
        raise abandoned()
