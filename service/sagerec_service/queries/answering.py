"""Answers a query from memory, from Redis or from the model, whichever has it first."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b

import orjson
from starlette.types import Scope

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_service.cache.shared import SharedCache
from sagerec_service.live import Live, Snapshot
from sagerec_service.metrics.tally import Tier
from sagerec_service.problems import Refusal, refusal_of
from sagerec_service.queries.effort import is_light
from sagerec_service.queries.parsing import Batch, parse

_SMALL_REQUEST_BYTES = 4096


class Answerer:
    def __init__(self, live: Live, shared: SharedCache | None) -> None:
        self._live = live
        self._shared = shared
        self._query_threads = ThreadPoolExecutor(8, "query")
        self._batch_threads = ThreadPoolExecutor(2, "batch")  # apart, so that batches can't take all threads

    async def __call__(self, scope: Scope, body: bytes, may_name_users: bool) -> tuple[bytes, Tier]:
        snapshot = self._live.require()
        # The same bytes from a caller with the same rights would pass the same checks, so they skip them.
        verbatim = b"%d %b?%b %b" % (may_name_users, scope["raw_path"], scope["query_string"], body)
        if answer := snapshot.answers.get(verbatim):
            return answer, "memory"

        loop = asyncio.get_running_loop()
        if len(verbatim) <= _SMALL_REQUEST_BYTES:
            query = parse(scope, body)
        else:
            query = await loop.run_in_executor(self._query_threads, parse, scope, body)
        if not may_name_users:
            _refuse_users(query.queries if isinstance(query, Batch) else [query])
        if isinstance(query, Batch):
            return await loop.run_in_executor(
                self._batch_threads, _batch, snapshot.recommender, query
            ), "miss"

        answer, tier = await self._answer(snapshot, query)
        if tier == "memory":  # only now, or a flood of distinct requests would be kept twice
            snapshot.answers.put(verbatim, answer)
        return answer, tier

    def close(self) -> None:
        for threads in (self._query_threads, self._batch_threads):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _answer(self, snapshot: Snapshot, query: Query) -> tuple[bytes, Tier]:
        key = _key(snapshot.recommender, query)
        if answer := snapshot.answers.get(key):
            return answer, "memory"
        # A hash wouldn't hide a short user id, and the answer itself shows a person's taste.
        shared = None if isinstance(query, RecommendQuery) else self._shared
        answer = await shared.get(key) if shared else None
        tier: Tier = "redis" if answer else "miss"
        if not answer:
            answer = await self._compute(snapshot.recommender, query)
            if shared:
                shared.put(key, answer)
        snapshot.answers.put(key, answer)
        return answer, tier

    async def _compute(self, recommender: Recommender, query: Query) -> bytes:
        if is_light(query, recommender):
            return recommender.answer_json(query)
        return await asyncio.get_running_loop().run_in_executor(
            self._query_threads, recommender.answer_json, query
        )


def _key(recommender: Recommender, query: Query) -> bytes:
    """The model's fields are in one order and have their defaults, however the request was spelled."""
    digest = blake2b(orjson.dumps(vars(query)), digest_size=16).hexdigest()
    return f"{recommender.state}:{digest}".encode()


def _refuse_users(queries: list[Query]) -> None:
    if any(isinstance(query, RecommendQuery) and query.user_id is not None for query in queries):
        raise Refusal(
            403,
            "a query by user_id shows what that person has seen, so it needs a key: start the service "
            "with SAGEREC_API_KEY set, and send it as 'Authorization: Bearer KEY'",
        )


def _batch(recommender: Recommender, batch: Batch) -> bytes:
    return b'{"answers":[%b]}' % b",".join(_answer_or_failure(recommender, query) for query in batch.queries)


def _answer_or_failure(recommender: Recommender, query: Query) -> bytes:
    try:
        return recommender.answer_json(query)
    except (UnknownItemError, QueryError) as error:
        refusal = refusal_of(error)
        return orjson.dumps({"status": refusal.status, "detail": refusal.detail})
