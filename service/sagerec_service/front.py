"""What every request passes first: keys, the limit on bodies, and counting.

Queries are answered from here too, because FastAPI's routing alone costs several cached answers.
"""

from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sagerec_service.access import Access
from sagerec_service.metrics.tally import TIERS, Tally
from sagerec_service.problems import Refusal, refusal_of
from sagerec_service.queries.answering import Answerer
from sagerec_service.queries.parsing import POSTED

MAX_BODY_BYTES = 2**20

_PUBLIC = frozenset({"", "explorer", "docs", "openapi.json", "favicon.ico", "healthz", "readyz"})
_JSON = (b"content-type", b"application/json")
_CHALLENGE = (b"www-authenticate", b"Bearer")
_CACHE_HEADERS = {tier: (b"x-cache", tier.encode()) for tier in TIERS}


class Front:
    def __init__(self, routes: ASGIApp, access: Access, answerer: Answerer, tally: Tally) -> None:
        self._routes = routes
        self._access = access
        self._answerer = answerer
        self._tally = tally

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        start, method, path = perf_counter(), scope["method"], scope["path"]
        endpoint, _, id = path[1:].partition("/")
        is_posted = method == "POST" and path in POSTED
        if not (is_posted or (endpoint == "similar" and method == "GET" and id)):
            return await self._route(endpoint, scope, receive, send)
        try:
            may_name_users = self._access.admit_reader(scope)
            body = await _read_body(scope, receive) if is_posted else b""
            answer, tier = await self._answerer(scope, body, may_name_users)
        except Exception as error:
            return await _refuse(refusal_of(error), self._counting(endpoint, start, send))
        # Before the answer leaves, so that a scrape that follows it can't miss it.
        self._tally.count(endpoint, 200, perf_counter() - start, tier)
        headers = [_JSON, (b"content-length", b"%d" % len(answer)), _CACHE_HEADERS[tier]]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    async def _route(self, endpoint: str, scope: Scope, receive: Receive, send: Send) -> None:
        if endpoint not in _PUBLIC and endpoint != "metrics":
            send = self._counting(endpoint, perf_counter(), send)
        try:
            if endpoint == "edits" or (endpoint == "items" and scope["method"] in ("PUT", "DELETE")):
                self._access.admit_editor(scope)
            elif endpoint not in _PUBLIC:
                self._access.admit_reader(scope)
            body = await _read_body(scope, receive)
        except Refusal as refusal:
            return await _refuse(refusal, send)
        scope["headers"] = [_JSON, *scope["headers"]]  # every body is JSON, whatever `curl -d` calls it
        await self._routes(scope, _replaying(body, receive), send)

    def _counting(self, endpoint: str, start: float, send: Send) -> Send:
        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._tally.count(endpoint, message["status"], perf_counter() - start)
            await send(message)

        return count_and_send


async def _read_body(scope: Scope, receive: Receive) -> bytes:
    for name, value in scope["headers"]:
        if name == b"content-length":
            _check_size(int(value))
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


async def _refuse(refusal: Refusal, send: Send) -> None:
    body = refusal.body
    headers = [_JSON, (b"content-length", b"%d" % len(body)), *([_CHALLENGE] * (refusal.status == 401))]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
