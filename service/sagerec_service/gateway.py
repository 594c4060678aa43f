"""What every request passes: its route's access rule, the limits, and counting."""

import asyncio
from collections.abc import Awaitable
from time import perf_counter
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sagerec_service.access import Access
from sagerec_service.metrics.counters import UNROUTED
from sagerec_service.problems import Refusal, busy, refusal_of
from sagerec_service.routing import FastRequest, Route, RouteTable
from sagerec_service.state import AppState

MAX_BODY_BYTES = 2**20

_JSON = (b"content-type", b"application/json")
# Ordinary handlers share 40 threads. Those that may wait for a database must leave most of them to reads.
_MAX_ADMIN_REQUESTS = 8
_ADMIN_WAIT_SECONDS = 5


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
        self._admin_turns = asyncio.Semaphore(_MAX_ADMIN_REQUESTS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._api(scope, receive, send)
        start, label, path = perf_counter(), UNROUTED, _route_path(scope)
        try:
            route, path_params = self.table.find(scope["method"], path)
            label = route.label or ""
            may_name_users = self.state.keys.admit(route.access, _header(scope, b"authorization"))
            body = await _read_body(scope, receive)
            if not route.is_fast:
                return await self._run_ordinary(route, start, scope, _replaying(body, receive), send)
        except Refusal as refusal:
            return await _send(self._refuse(label, start, refusal), send)
        request = FastRequest(self.state, path, path_params, scope["query_string"], body, may_name_users)
        response = self.run_fast(route, start, request)
        if not isinstance(response, JsonResponse):
            response = await _noting_hangup(response, request, receive)
        await _send(response, send)

    def run_fast(
        self, route: Route, start: float, request: FastRequest
    ) -> JsonResponse | Awaitable[JsonResponse]:
        """For a request that has been admitted. An answer that is at hand needs no turn of the event loop."""
        label = route.label or ""
        try:
            answer = route.handler(request)
        except Exception as error:
            return self._refuse(label, start, error)
        if type(answer) is not bytes:
            return self._finish_fast(label, start, request, answer)
        # Before the answer leaves, so that a scrape that follows it can't miss it.
        self._count(label, 200, perf_counter() - start)
        return JsonResponse(200, request.response_headers, answer)

    async def _finish_fast(
        self, label: str, start: float, request: FastRequest, pending: Awaitable[bytes]
    ) -> JsonResponse:
        try:
            answer = await pending
        except Exception as error:
            return self._refuse(label, start, error)
        self._count(label, 200, perf_counter() - start)
        return JsonResponse(200, request.response_headers, answer)

    async def _run_ordinary(
        self, route: Route, start: float, scope: Scope, receive: Receive, send: Send
    ) -> None:
        async def count_and_send(message: Message) -> None:
            if route.label and message["type"] == "http.response.start":
                self._count(route.label, message["status"], perf_counter() - start)
            await send(message)

        scope["headers"] = [_JSON, *scope["headers"]]  # every body is JSON, whatever `curl -d` calls it
        if route.access is not Access.ADMIN:
            return await self._api(scope, receive, count_and_send)
        try:
            await asyncio.wait_for(self._admin_turns.acquire(), _ADMIN_WAIT_SECONDS)
        except TimeoutError:
            raise busy("too many changes are waiting for the database") from None
        try:
            await self._api(scope, receive, count_and_send)
        finally:
            self._admin_turns.release()

    def _refuse(self, label: str, start: float, error: Exception) -> JsonResponse:
        refusal = refusal_of(error)
        if label:
            self._count(label, refusal.status, perf_counter() - start)
        return JsonResponse(refusal.status, refusal.headers, refusal.body)


def _route_path(scope: Scope) -> str:
    """The path below the prefix at which the application is mounted."""
    path: str = scope["path"]
    prefix = scope.get("root_path", "")
    return path[len(prefix) :] if prefix and f"{path}/".startswith(f"{prefix}/") else path


def _header(scope: Scope, wanted: bytes) -> bytes:
    return next((value for name, value in scope["headers"] if name == wanted), b"")


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    _check_size(int(_header(scope, b"content-length") or 0))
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


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def replay() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return replay


async def _noting_hangup(
    pending: Awaitable[JsonResponse], request: FastRequest, receive: Receive
) -> JsonResponse:
    async def watch() -> None:
        await receive()  # after the body, the only message is that of a disconnect
        request.is_abandoned = True

    watching = asyncio.create_task(watch())
    try:
        return await pending
    finally:
        watching.cancel()


async def _send(response: JsonResponse, send: Send) -> None:
    headers = [_JSON, (b"content-length", b"%d" % len(response.body)), *response.headers]
    await send({"type": "http.response.start", "status": response.status, "headers": headers})
    await send({"type": "http.response.body", "body": response.body})
