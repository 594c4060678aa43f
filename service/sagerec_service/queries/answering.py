"""Answers a query from memory, from Redis or from the model, whichever has it first."""

from collections.abc import Awaitable, Iterable
from functools import partial
from hashlib import blake2b

import orjson
from cachetools import LRUCache

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_service.metrics.counters import TIERS, Tier, WorkerCounters
from sagerec_service.problems import Refusal, refusal_of
from sagerec_service.queries.parsing import BatchRequest, parse_url
from sagerec_service.queries.redis_cache import RedisCache
from sagerec_service.queries.threads import BoundedThreads, drop_if_abandoned
from sagerec_service.routing import FastRequest

_SMALL_REQUEST_BYTES = 4096
_FEW = 100
_LARGE_CATALOGUE = 50_000
_CACHE_HEADERS = {tier: (b"x-cache", tier.encode()) for tier in TIERS}


class MemoryCache(LRUCache[bytes, tuple[bytes, int]]):
    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, lambda entry: entry[1])

    def answer(self, key: bytes) -> bytes | None:
        return entry[0] if (entry := self.get(key)) else None

    def put(self, key: bytes, answer: bytes) -> None:
        if (size := len(key) + len(answer) + 450) <= self.maxsize // 16:
            self[key] = answer, size


class QueryService:
    """For the event loop only."""

    def __init__(self, cache_bytes: int, redis: RedisCache | None, counters: WorkerCounters) -> None:
        self.redis = redis
        self.memory = MemoryCache(cache_bytes)
        self._cache_bytes = cache_bytes
        self._recommender: Recommender | None = None
        self._counters = counters
        self._query_threads = BoundedThreads("queries", threads=8, max_waiting=256)
        # Apart, so that batches can't take all threads.
        self._batch_threads = BoundedThreads("batches", threads=2, max_waiting=16)

    def answer(
        self, request: FastRequest, kind: type[Query], in_url: bool = False
    ) -> bytes | Awaitable[bytes]:
        recommender = request.state.recommender()
        if recommender is not self._recommender:
            self._recommender, self.memory = recommender, MemoryCache(self._cache_bytes)
        # The same bytes from a caller with the same rights would pass the same checks, so they skip them.
        verbatim = b"%d %r?%b %b" % (request.may_name_users, request.path, request.query_string, request.body)
        if answer := self.memory.answer(verbatim):
            return self._served(request, answer, "memory")
        return self._answer(request, recommender, self.memory, verbatim, kind, in_url)

    async def answer_batch(self, request: FastRequest) -> bytes:
        recommender = request.state.recommender()
        answer = await self._batch_threads.run(request, partial(_batch, request, recommender))
        return self._served(request, answer, "miss")

    def close(self) -> None:
        self._query_threads.close()
        self._batch_threads.close()

    async def _answer(
        self,
        request: FastRequest,
        recommender: Recommender,
        memory: MemoryCache,
        verbatim: bytes,
        kind: type[Query],
        in_url: bool,
    ) -> bytes:
        parse = partial(parse_url, request, kind) if in_url else partial(request.parse_body, kind)
        is_small = len(verbatim) <= _SMALL_REQUEST_BYTES
        query = parse() if is_small else await self._query_threads.run(request, parse)
        _check_users(request, [query])
        key = _key(recommender, query)
        if answer := memory.answer(key):
            memory.put(verbatim, answer)  # only now, or a flood of distinct requests would be kept twice
            return self._served(request, answer, "memory")
        # A hash wouldn't hide a short user id, and the answer itself shows a person's taste.
        shared = None if isinstance(query, RecommendQuery) else self.redis
        answer = await shared.get(key) if shared else None
        tier: Tier = "redis" if answer else "miss"
        if not answer:
            compute = partial(recommender.answer_json, query)
            answer = (
                compute()
                if _is_light(query, recommender)
                else await self._query_threads.run(request, compute)
            )
            if shared:
                shared.put(key, answer)
        memory.put(key, answer)
        return self._served(request, answer, tier)

    def _served(self, request: FastRequest, answer: bytes, tier: Tier) -> bytes:
        request.response_headers.append(_CACHE_HEADERS[tier])
        self._counters.count_answer(tier)
        return answer


def _key(recommender: Recommender, query: Query) -> bytes:
    """The model's fields are in one order and have their defaults, however the request was spelled."""
    digest = blake2b(orjson.dumps(vars(query)), digest_size=16).hexdigest()
    return f"{recommender.state}:{digest}".encode()


def _check_users(request: FastRequest, queries: Iterable[Query]) -> None:
    if request.may_name_users:
        return
    if any(isinstance(query, RecommendQuery) and query.user_id is not None for query in queries):
        raise Refusal(
            403,
            "a query by user_id shows what that person has seen, so it needs a key: start the service "
            "with SAGEREC_API_KEY set, and send it as 'Authorization: Bearer KEY'",
        )


def _batch(request: FastRequest, recommender: Recommender) -> bytes:
    queries = request.parse_body(BatchRequest).queries
    _check_users(request, queries)
    answers = []
    for query in queries:
        drop_if_abandoned(request)
        answers.append(_answer_or_failure(recommender, query))
    return b'{"answers":[%b]}' % b",".join(answers)


def _answer_or_failure(recommender: Recommender, query: Query) -> bytes:
    try:
        return recommender.answer_json(query)
    except (UnknownItemError, QueryError) as error:
        refusal = refusal_of(error)
        return orjson.dumps({"status": refusal.status, "detail": refusal.detail})


def _is_light(query: Query, recommender: Recommender) -> bool:
    """Handing a query to a thread costs about as much as a light one does, so those run in the loop."""
    listed = len(query.exclude) + len(query.among or ()) + len(query.genre) + len(query.mask or ())
    is_large = recommender.catalogue.size >= _LARGE_CATALOGUE
    if isinstance(query, RecommendQuery):
        if query.user_id is not None or (is_large and "histories" in recommender.version.graph_models):
            return False  # a stored history may be of any length, and a large network is slow to load
        listed += len(query.history) + len(query.like) + len(query.unlike)
    if query.k + query.offset > _FEW or listed > _FEW or query.diversity or query.explain:
        return False
    return not (is_large and _is_filtered(query))


def _is_filtered(query: Query) -> bool:
    """The first use of a filter goes through the whole catalogue."""
    has_years = query.year_from is not None or query.year_to is not None
    return bool(query.genre or query.mask or query.not_genre or has_years)
