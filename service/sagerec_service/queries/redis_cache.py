"""The answers that processes share through Redis. Whatever Redis does, a read ends soon and never fails."""

import asyncio
import logging
from collections import deque
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_digest

from sagerec_index.schema.errors import SagerecError
from sagerec_index.schema.requests import Query, RecommendQuery
from sagerec_service.metrics.counters import WorkerCounters

if TYPE_CHECKING:  # redis-py is slow to import, and many services do without it
    from redis.asyncio import Connection

log = logging.getLogger("sagerec.service")

_DEADLINE = 0.08  # a read waits for two round trips at most: the one under way, and its own
_CONNECT_DEADLINE = 2.0
_PROBE_INTERVAL = 1.0
_MAX_ANSWER_BYTES = 256 * 2**10
_MAX_QUEUED_BYTES = 2 * 2**20
_SEAL_BYTES = 8
_RETRACTABLE = 10_000  # more than a worker computes before it notices a damaged file
_MAX_CREDIT, _CREDIT_FOR_A_HIT = 1000, 8
_SAMPLED = 8  # of the 256 values of a key's first byte

_Command = tuple[Any, ...]


class RedisCache:
    """One task owns the connection, and sends all that waits for it in one round trip.

    Requests only wait on futures of their own, so one that is cancelled can't leave a reply behind for
    the next. While Redis is down they don't wait at all, and the task alone tries it again.
    """

    def __init__(self, url: str, seconds: int, counters: WorkerCounters) -> None:
        self._connection = _connection_to(url)
        self._prefix = f"sagerec:{version('sagerec')}:".encode()  # another release may rank differently
        self._seconds = seconds
        self._reads: list[tuple[bytes, asyncio.Future[bytes | None]]] = []
        self._writes: list[_Command] = []
        self._latest_keys: deque[bytes] = deque(maxlen=_RETRACTABLE)
        self._must_retract = False
        self._queued_bytes = 0
        self._has_work = asyncio.Event()
        self.tried = asyncio.Event()
        """Set once the first attempt to connect has ended."""
        self.is_up = False
        self._counters = counters
        self._credit = _MAX_CREDIT
        self._logged_failures: set[type[Exception]] = set()

    def is_worth_asking(self, query: Query, digest: bytes, is_light: bool) -> bool:
        """A read and a write cost a good part of a light query, so they pay only where requests repeat.

        Those with a list of ids or a filter may not. While under one in eight finds an answer, only a sample
        of them is shared. It is the same sample in every process, so it shows when they repeat again.
        """
        if not self.is_up or type(query) is RecommendQuery:  # its answer shows a person's taste
            return False
        if not (is_light and (query.exclude or query.among or query.filter)):
            return True
        if self._credit > 0:
            self._credit -= 1
            return True
        return digest[0] < _SAMPLED

    async def get(self, key: bytes) -> bytes | None:
        if not self.is_up:
            return None
        reply = asyncio.get_running_loop().create_future()
        self._reads.append((self._prefix + key, reply))
        self._has_work.set()
        value: bytes | None = await reply
        if value is None or value[:_SEAL_BYTES] != _seal(key, value[_SEAL_BYTES:]):
            return None
        self._credit = min(self._credit + _CREDIT_FOR_A_HIT, _MAX_CREDIT)
        return value[_SEAL_BYTES:]

    def put(self, key: bytes, answer: bytes) -> None:
        if not self.is_up or len(answer) > _MAX_ANSWER_BYTES:
            return
        if self._queued_bytes > _MAX_QUEUED_BYTES:
            self._counters.add("redis_lost_writes")
            return
        self._writes.append((b"SET", self._prefix + key, _seal(key, answer) + answer, b"EX", self._seconds))
        self._latest_keys.append(self._writes[-1][1])
        self._queued_bytes += len(answer)
        self._has_work.set()

    def retract(self) -> None:
        """Soon deletes this worker's latest answers, which may have come from a damaged file. Thread-safe."""
        self._must_retract = True

    async def run(self) -> None:
        while True:
            try:
                await self._connect()
                while True:
                    await self._serve_queue()
            except Exception as error:  # a server that isn't Redis can make the parser raise anything
                self._note_failure(error)
            finally:
                self.is_up = False
                self._release_reads(len(self._reads), [])
                await self._connection.disconnect(nowait=True)
            await asyncio.sleep(_PROBE_INTERVAL)

    async def _connect(self) -> None:
        from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError

        async with asyncio.timeout(_CONNECT_DEADLINE):
            await self._connection.connect()  # type: ignore[no-untyped-call]
        try:
            # Two keys fail in a cluster. The write changes nothing, but fails on what is now a replica.
            await self._round_trip([b"sagerec:a", b"sagerec:b"], [(b"SET", self._prefix, b"", b"XX")])
        except (AskError, ClusterCrossSlotError, ClusterDownError):
            raise SagerecError("it runs in cluster mode, which is not supported") from None
        log.info("Redis is up")
        self.is_up = True
        self._logged_failures.clear()
        self.tried.set()

    async def _serve_queue(self) -> None:
        """With nothing to send it still reads a key now and then, to keep `is_up` current."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE_INTERVAL):
                await self._has_work.wait()
        self._has_work.clear()
        if self._must_retract and self._latest_keys:
            self._writes.append((b"DEL", *self._latest_keys))
            self._latest_keys.clear()
        self._must_retract = False
        keys = [key for key, _ in self._reads]
        writes, self._writes, self._queued_bytes = self._writes, [], 0
        self._release_reads(len(keys), await self._round_trip(keys or [self._prefix], writes))

    async def _round_trip(self, keys: list[bytes], writes: list[_Command]) -> list[bytes | None]:
        from redis.exceptions import OutOfMemoryError

        connection = self._connection
        async with asyncio.timeout(_DEADLINE):
            await connection.send_packed_command(connection.pack_commands([(b"MGET", *keys), *writes]))
            values: list[bytes | None] = await connection.read_response(disable_decoding=True)
            for _ in writes:
                try:
                    await connection.read_response()
                except OutOfMemoryError:  # it is still good for reading
                    self._counters.add("redis_lost_writes")
        return values

    def _release_reads(self, count: int, values: list[bytes | None]) -> None:
        for place, (_, reply) in enumerate(self._reads[:count]):
            if not reply.done():
                reply.set_result(values[place] if place < len(values) else None)
        del self._reads[:count]

    def _note_failure(self, error: Exception) -> None:
        if type(error) not in self._logged_failures:
            self._logged_failures.add(type(error))
            log.warning("Redis is down, so answers aren't shared: %s", str(error) or "it took too long")
        self._counters.add("redis_failures")
        self.tried.set()


def _connection_to(url: str) -> "Connection":
    from redis.asyncio import ConnectionPool
    from redis.asyncio.retry import Retry
    from redis.backoff import NoBackoff

    try:
        pool = ConnectionPool.from_url(url, retry=Retry(NoBackoff(), 0), socket_timeout=None, protocol=2)
        connection: Connection = pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError):  # their messages may quote a part of the password
        raise SagerecError("redis_url must look like redis://user:password@host:6379/0") from None
    return connection


def _seal(key: bytes, answer: bytes) -> bytes:
    """Tells our answer to this key from anything else that may lie under it."""
    return xxh3_64_digest(key + answer)
