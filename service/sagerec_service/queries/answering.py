"""Answers a query from memory, from Redis or from the model, whichever has it first."""

from collections.abc import Awaitable, Hashable, Iterable
from functools import partial
from hashlib import blake2b
from typing import TypeGuard

import orjson
from cachetools import LRUCache

from sagerec_index.query.recommender import Recommender, Reply
from sagerec_index.schema.errors import QueryError, UnknownItemError
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_service.metrics.counters import TIERS, Tier, WorkerCounters
from sagerec_service.problems import Refusal, refusal_of
from sagerec_service.queries.arms import Arm, Arms, person_of
from sagerec_service.queries.parsing import BatchRequest, parse_url, split_visitor
from sagerec_service.queries.redis_cache import RedisCache
from sagerec_service.queries.threads import BoundedThreads, drop_if_abandoned, is_light
from sagerec_service.routing import FastRequest

_SMALL_REQUEST_BYTES = 4096
_BYTES_FOR_EACH_ENTRY, _BYTES_FOR_EACH_ROW = 650, 40  # Python's objects around an answer
_CACHE_HEADERS = {tier: (b"x-cache", tier.encode()) for tier in TIERS}
_ARM_HEADERS = {name: (b"x-arm", name.encode()) for name in ("a", "b")}


class MemoryCache(LRUCache[Hashable, tuple[Reply, int]]):
    """Replies with their sizes, within a number of bytes."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, lambda entry: entry[1])

    def current(self, key: Hashable, recommender: Recommender) -> Reply | None:
        entry = self.get(key)
        return entry[0] if entry and recommender.still_holds(entry[0]) else None

    def keep(self, key: Hashable, reply: Reply, key_bytes: int) -> None:
        size = key_bytes + len(reply.body) + _BYTES_FOR_EACH_ROW * len(reply.rows) + _BYTES_FOR_EACH_ENTRY
        if size <= self.maxsize // 16:
            self[key] = reply, size


class QueryService:
    """For the event loop only. A query that needs neither Redis nor a thread is answered within the call."""

    def __init__(self, cache_bytes: int, redis: RedisCache | None, counters: WorkerCounters) -> None:
        self.redis = redis
        self.memory = MemoryCache(cache_bytes)
        self._counters = counters
        self._query_threads = BoundedThreads("queries", threads=8, max_waiting=256)
        # Apart, so that neither batches nor a database that hangs can take all threads.
        self._person_threads = BoundedThreads("queries by user_id", threads=8, max_waiting=256)
        self._batch_threads = BoundedThreads("batches", threads=2, max_waiting=16)

    def answer(
        self, request: FastRequest, kind: type[Query], in_url: bool = False
    ) -> bytes | Awaitable[bytes]:
        arms = request.state.split.arms(request.state.recommender())
        if len(request.query_string) + len(request.body) > _SMALL_REQUEST_BYTES:
            return self._answer_large(request, arms, kind, in_url)
        # The same bytes would pass the same checks, so they skip them.
        parameters, visitor = split_visitor(request.query_string)
        arm = arms.of(visitor)
        verbatim = arm.cache_tag, request.path, parameters, request.body
        if reply := self.memory.current(verbatim, arm.recommender):
            return _from_arm(request, arm, visitor, self._served(request, reply.body, "memory"))
        query = _parsed(request, kind, in_url)
        return self._answer_in_arm(request, arms, query, verbatim if query.visitor_id == visitor else None)

    async def answer_batch(self, request: FastRequest) -> bytes:
        arms = request.state.split.arms(request.state.recommender())
        answer = await self._batch_threads.run(request, partial(_batch, request, arms))
        return self._served(request, answer, "miss")

    def close(self) -> None:
        for threads in (self._query_threads, self._person_threads, self._batch_threads):
            threads.close()

    async def _answer_large(self, request: FastRequest, arms: Arms, kind: type[Query], in_url: bool) -> bytes:
        query = await self._query_threads.run(request, partial(_parsed, request, kind, in_url))
        answer = self._answer_in_arm(request, arms, query, None)
        return answer if isinstance(answer, bytes) else await answer

    def _answer_in_arm(
        self, request: FastRequest, arms: Arms, query: Query, verbatim: Hashable
    ) -> bytes | Awaitable[bytes]:
        arm = arms.of(person := person_of(query))
        answer = self._answer_parsed(request, *arms.prepare(arm, query), verbatim)
        if isinstance(answer, bytes):
            return _from_arm(request, arm, person, answer)
        return _later_from_arm(request, arm, person, answer) if arm.name else answer

    def _answer_parsed(
        self, request: FastRequest, recommender: Recommender, query: Query, verbatim: Hashable
    ) -> bytes | Awaitable[bytes]:
        is_quick = is_light(query, recommender)
        if _names_user(query):  # never cached, since the person's next event would outdate it
            if is_quick:
                return self._served(request, recommender.answer_json(query), "miss")
            return self._answer_person(request, recommender, query)
        key = _key(recommender, query)
        if reply := self.memory.current(key, recommender):
            if verbatim:  # only now, or a flood of distinct requests would be kept twice
                self.memory.keep(
                    verbatim, reply, len(request.path) + len(request.query_string + request.body)
                )
            return self._served(request, reply.body, "memory")
        redis = self.redis if self.redis and self.redis.is_worth_asking(query, key, is_quick) else None
        if redis or not is_quick:
            return self._answer_later(request, recommender, query, key, redis, is_quick)
        return self._kept(request, key, recommender.reply(query), "miss")

    async def _answer_person(
        self, request: FastRequest, recommender: Recommender, query: RecommendQuery
    ) -> bytes:
        """Only the lookup needs a thread. Ranking in several at once would cost more than in turn."""
        log = None
        if (people := recommender.people) and query.user_id and people.peek(query.user_id) is None:
            log = await self._person_threads.run(request, partial(people.of, query.user_id))
        compute = partial(recommender.reply, query, log)
        reply = (
            compute() if is_light(query, recommender) else await self._person_threads.run(request, compute)
        )
        return self._served(request, reply.body, "miss")

    async def _answer_later(
        self,
        request: FastRequest,
        recommender: Recommender,
        query: Query,
        key: bytes,
        redis: RedisCache | None,
        is_quick: bool,
    ) -> bytes:
        state = recommender.state
        shared_key = f"{state}:{key.hex()}".encode()
        body = await redis.get(shared_key) if redis else None
        if body and (reply := recommender.reply_of(query, body, state)):
            return self._kept(request, key, reply, "redis")
        compute = partial(recommender.reply, query)
        reply = compute() if is_quick else await self._query_threads.run(request, compute)
        if redis and recommender.state == state:
            redis.put(shared_key, reply.body)
        return self._kept(request, key, reply, "miss")

    def _kept(self, request: FastRequest, key: bytes, reply: Reply, tier: Tier) -> bytes:
        self.memory.keep(key, reply, len(key))
        return self._served(request, reply.body, tier)

    def _served(self, request: FastRequest, answer: bytes, tier: Tier) -> bytes:
        request.response_headers.append(_CACHE_HEADERS[tier])
        self._counters.count_answer(tier)
        return answer


def _parsed(request: FastRequest, kind: type[Query], in_url: bool) -> Query:
    query = parse_url(request, kind) if in_url else request.parse_body(kind)
    _check_users(request, [query])
    return query


def _key(recommender: Recommender, query: Query) -> bytes:
    """The model's fields are in one order and have their defaults, however the request was spelled."""
    fields = vars(query) | {"visitor_id": None} if query.visitor_id else vars(query)
    spelled = orjson.dumps([recommender.manifest.version, fields], default=vars)
    return blake2b(spelled, digest_size=16).digest()


def _names_user(query: Query) -> TypeGuard[RecommendQuery]:
    return type(query) is RecommendQuery and query.user_id is not None


def _check_users(request: FastRequest, queries: Iterable[Query]) -> None:
    if not request.may_name_users and any(map(_names_user, queries)):
        raise Refusal(
            403,
            "a query by user_id shows what that person has seen, so it needs a key: start the service "
            "with SAGEREC_API_KEY set, and send it as 'Authorization: Bearer KEY'",
        )


def _from_arm(request: FastRequest, arm: Arm, person: str | None, answer: bytes) -> bytes:
    if arm.name:
        request.response_headers.append(_ARM_HEADERS[arm.name])
        arm.note_answer(person)
    return answer


async def _later_from_arm(
    request: FastRequest, arm: Arm, person: str | None, answer: Awaitable[bytes]
) -> bytes:
    return _from_arm(request, arm, person, await answer)


def _batch(request: FastRequest, arms: Arms) -> bytes:
    queries = request.parse_body(BatchRequest).queries
    _check_users(request, queries)
    answers, used = [], set()
    for query in queries:
        drop_if_abandoned(request)
        used.add(arm := arms.of(person := person_of(query)))
        recommender, prepared = arms.prepare(arm, query)
        try:
            answers.append(recommender.answer_json(prepared))
            arm.note_answer(person)
        except (UnknownItemError, QueryError) as error:
            refusal = refusal_of(error)
            answers.append(orjson.dumps({"status": refusal.status, "detail": refusal.detail}))
    body = b'{"answers":[%b]}' % b",".join(answers)
    return _from_arm(request, used.pop(), None, body) if len(used) == 1 else body
