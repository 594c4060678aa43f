"""Tells slow queries from quick ones, and runs slow work beside the event loop, from a queue with a bound."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sagerec_index.query.filter_syntax import is_simple
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_service.problems import abandoned, busy
from sagerec_service.routing import FastRequest

Result = TypeVar("Result")

_FEW = 100
_SHORT_FILTER = 200
_LARGE_CATALOGUE = 50_000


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


def is_light(query: Query, recommender: Recommender) -> bool:
    """Whether it takes a millisecond or two. Handing such a query to a thread would double its cost."""
    if query.k + query.offset > _FEW or query.diversity or query.explain or query.max_per:
        return False
    mask, is_large = query.mask, recommender.catalogue.size >= _LARGE_CATALOGUE
    listed = len(query.exclude) + len(query.among or ()) + len(query.pin) + len(query.genre) + len(mask or ())
    if type(query) is RecommendQuery:
        if recommender.may_block(query) or (is_large and "histories" in recommender.version.graph_models):
            return False
        listed += len(query.history) + len(query.like) + len(query.unlike) + len(query.basket)
    if query.filter or query.boost:
        expressions = [query.filter or "", *(boost.filter for boost in query.boost)]
        if sum(map(len, expressions)) > _SHORT_FILTER:
            return False
        if is_large and (query.boost or not is_simple(expressions[0])):
            return False
    # The first use of a filter goes through the whole catalogue.
    has_years = query.year_from is not None or query.year_to is not None
    is_filtered = query.genre or mask or query.not_genre or has_years
    return listed + len(query.not_genre) <= _FEW and not (is_large and is_filtered)
