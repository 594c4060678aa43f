"""What every request passes: its route's access rule, the limits, and counting."""

import asyncio
from asyncio import Future
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from inspect import iscoroutinefunction
from time import perf_counter
from typing import Any, NamedTuple

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sagerec_service.access import Access
from sagerec_service.metrics.counters import UNROUTED
from sagerec_service.problems import Refusal, abandoned, busy, refusal_of
from sagerec_service.routing import FastRequest, Route, RouteTable
from sagerec_service.state import AppState

MAX_BODY_BYTES = 2**20
SMALL_BODY_BYTES = 2**16

_MAX_LARGE_BODIES = 128
_MAX_NAMES = 100
_JSON = (b"content-type", b"application/json")
# Ordinary handlers share 40 threads. Each kind of caller has its own turns, so that writes which wait for a
# database never hold up a read.
_TURNS = 8
_TURN_WAIT_SECONDS = 5


class JsonResponse(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    """Other than the body's type and length."""
    body: bytes


class Gateway:
    """The ASGI application. It runs fast routes itself, and hands the others to FastAPI."""

    def __init__(self, api: ASGIApp, table: RouteTable, state: AppState) -> None:
        self.table = table
        self.state = state
        self._api = api
        self._count = state.counters.count_request
        self._turns = {access: asyncio.Semaphore(_TURNS) for access in Access}
        self._large_bodies = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        start, label, path = perf_counter(), UNROUTED, _route_path(scope)
        try:
            route, path_params = self.table.find(scope["method"], path)
            label = route.label
            may_name_users = self.state.keys.admit(route.access, _header(scope, b"authorization"))
            with self._room_for_body(scope):
                body = await _read_body(receive)
                if not route.is_fast:
                    return await self._run_ordinary(route, start, scope, body, receive, send)
                query_string = scope["query_string"]
                request = FastRequest(self.state, path, path_params, query_string, body, may_name_users, [])
                response = await self._await_fast(route, start, request, receive)
        except Refusal as refusal:
            response = self._refuse(label, start, refusal)
        await _send(response, send)

    def run_fast(self, route: Route, start: float, request: FastRequest) -> JsonResponse | Future[bytes]:
        """For a request that has been admitted. An answer that is at hand needs no turn of the event loop."""
        try:
            answer: bytes | Awaitable[bytes] = route.handler(request)
        except Exception as error:
            return self._refuse(route.label, start, error)
        if not isinstance(answer, bytes):
            return asyncio.ensure_future(answer)
        # Before the answer leaves, so that a scrape that follows it can't miss it.
        self._count(route.label, 200, perf_counter() - start)
        return JsonResponse(200, request.response_headers, answer)

    def finish_fast(
        self, route: Route, start: float, request: FastRequest, done: Future[bytes]
    ) -> JsonResponse:
        """For the future that `run_fast` returned."""
        if error := busy("the service is shutting down") if done.cancelled() else done.exception():
            return self._refuse(route.label, start, error)
        self._count(route.label, 200, perf_counter() - start)
        return JsonResponse(200, request.response_headers, done.result())

    async def _await_fast(
        self, route: Route, start: float, request: FastRequest, receive: Receive
    ) -> JsonResponse:
        pending = self.run_fast(route, start, request)
        if isinstance(pending, JsonResponse):
            return pending
        request.is_abandoned = await _hangs_up_before(pending, receive)
        await asyncio.wait([pending])
        return self.finish_fast(route, start, request, pending)

    async def _run_ordinary(
        self, route: Route, start: float, scope: Scope, body: bytes, receive: Receive, send: Send
    ) -> None:
        async def count_and_send(message: Message) -> None:
            if route.label and message["type"] == "http.response.start":
                self._count(route.label, message["status"], perf_counter() - start)
            await send(message)

        _check_names(route, scope["query_string"], body)
        scope["headers"] = [_JSON, *scope["headers"]]  # every body is JSON, whatever `curl -d` calls it
        may_block = route.access is Access.ADMIN or not iscoroutinefunction(route.handler)
        async with _turn(self._turns[route.access], receive) if may_block else nullcontext():
            await self._api(scope, _replaying(body, receive), count_and_send)

    @contextmanager
    def _room_for_body(self, scope: Scope) -> Iterator[None]:
        """Bounds the memory that bodies take, however many connections send one."""
        length = int(_header(scope, b"content-length") or 0)
        _check_size(length)
        is_large = length > SMALL_BODY_BYTES or bool(_header(scope, b"transfer-encoding"))
        if is_large and self._large_bodies >= _MAX_LARGE_BODIES:
            raise busy("too many large requests are under way")
        self._large_bodies += is_large
        try:
            yield
        finally:
            self._large_bodies -= is_large

    def _refuse(self, label: str, start: float, error: BaseException) -> JsonResponse:
        refusal = refusal_of(error)
        if label:
            self._count(label, refusal.status, perf_counter() - start)
        return JsonResponse(refusal.status, refusal.headers, refusal.body)


@asynccontextmanager
async def _turn(turns: asyncio.Semaphore, receive: Receive) -> AsyncIterator[None]:
    if not turns.locked():  # waiting takes three turns of a busy loop, even for a free place
        async with turns:
            yield
        return
    acquiring = asyncio.create_task(turns.acquire())
    try:
        if await _hangs_up_before(acquiring, receive, _TURN_WAIT_SECONDS):
            raise abandoned()
        if not acquiring.done():
            raise busy("too many requests like this one are waiting")
        yield
    finally:
        if not acquiring.cancel():
            turns.release()


async def _hangs_up_before(pending: Future[Any], receive: Receive, seconds: float | None = None) -> bool:
    hangup = asyncio.ensure_future(receive())  # after the body, the only message is that of a disconnect
    try:
        await asyncio.wait([pending, hangup], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return not pending.done() and hangup.done()
    finally:
        hangup.cancel()


def _route_path(scope: Scope) -> str:
    """The path below the prefix at which the application is mounted."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path[len(prefix) :] if prefix and f"{path}/".startswith(f"{prefix}/") else path


def _header(scope: Scope, wanted: bytes) -> bytes:
    return next((value for name, value in scope["headers"] if name == wanted), b"")


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "the client hung up before the end of the body")
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"a body may have at most {MAX_BODY_BYTES} bytes")


def _check_names(route: Route, query_string: bytes, body: bytes) -> None:
    """FastAPI would describe every unknown name, in the event loop. Only the admin's bodies have many."""
    names = query_string.count(b"&")
    if route.access is not Access.ADMIN and body.count(b":") > _MAX_NAMES:
        with suppress(orjson.JSONDecodeError):
            names += len(fields) if isinstance(fields := orjson.loads(body), dict) else 0
    if names > _MAX_NAMES:
        raise Refusal(422, [{"loc": [], "msg": "There are too many options", "type": "value_error"}])


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def replay() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return replay


async def _send(response: JsonResponse, send: Send) -> None:
    headers = [_JSON, (b"content-length", b"%d" % len(response.body)), *response.headers]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body})
