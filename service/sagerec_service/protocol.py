"""uvicorn's HTTP protocol, with limits on what a connection may hold, and a short cut for fast routes.

uvicorn limits neither the size of headers nor the time that a request may take to arrive. And its ASGI
cycle, with a task, a timer and two writes for each request, costs more than all the rest of a cached answer.
"""

import asyncio
from functools import partial
from math import inf
from time import perf_counter
from typing import Any
from urllib.parse import unquote

from httptools import parse_url
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from sagerec_service.gateway import SMALL_BODY_BYTES, Gateway, JsonResponse
from sagerec_service.problems import Refusal
from sagerec_service.routing import FastRequest, Route

MAX_HEADER_BYTES = MAX_URL_BYTES = 2**16
REQUEST_SECONDS = 20
"""For a whole request to arrive, from its first byte or from the start of the connection."""
IDLE_SECONDS = 75  # longer than proxies keep an idle connection, or they would reuse a closed one

_CHECK_SECONDS = 5
_RESPONSE = b"%bcontent-type: application/json\r\ncontent-length: %d\r\n%b\r\n%b"
_CLOSE = (b"connection", b"close")


class GuardedProtocol(HttpToolsProtocol):
    """Only a plain, small request on an idle connection takes the short cut. uvicorn handles every other."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._gateway: Gateway = self.config.app  # type: ignore[assignment]
        self._is_receiving = True
        self._is_refused = self._closes_after_response = self._is_first_of_packet = False
        self._read_deadline, self._write_deadline = perf_counter() + REQUEST_SECONDS, inf
        self._header_bytes = self._unparsed_bytes = 0
        self._arriving: tuple[Route, FastRequest] | None = None
        self._body_parts: list[bytes] = []
        self._awaited: FastRequest | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check_deadlines)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        if self._awaited:
            self._awaited.is_abandoned = True
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_refused:
            return
        # The parser keeps an unfinished header to itself, so that only what goes in can show its size.
        self._unparsed_bytes += len(data)
        self._is_first_of_packet = True
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEADER_BYTES and not self._is_refused:
            self._header_bytes = self._unparsed_bytes
            self.send_400_response("")

    def on_message_begin(self) -> None:
        self.url, self.headers = b"", []
        self._header_bytes = self._unparsed_bytes = 0
        if not self._is_receiving:
            self._is_receiving, self._read_deadline = True, perf_counter() + REQUEST_SECONDS

    def on_url(self, url: bytes) -> None:
        self.url += url
        self._unparsed_bytes -= len(url)
        if len(self.url) >= MAX_URL_BYTES:
            raise ValueError  # it stops the parser, and uvicorn calls send_400_response

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))
        self._header_bytes += len(name) + len(value) + 4
        if self._header_bytes > MAX_HEADER_BYTES:
            raise ValueError

    def on_headers_complete(self) -> None:
        # Or one client could pipeline thousands of queries, and keep the loop from everyone else.
        self._arriving = self._as_fast_request() if self._is_first_of_packet else None
        self._is_first_of_packet = False
        if self._arriving is None:
            url, headers = self.url, self.headers
            super().on_message_begin()
            super().on_url(url)
            for name, value in headers:
                super().on_header(name, value)
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes -= len(body)
        if self._arriving:
            self._body_parts.append(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        now = perf_counter()
        self._is_receiving, self._read_deadline, self._unparsed_bytes = False, now + IDLE_SECONDS, 0
        if self._arriving is None:
            return super().on_message_complete()
        (route, request), self._arriving = self._arriving, None
        if self._body_parts:
            request.body, self._body_parts = b"".join(self._body_parts), []
        response = self._gateway.run_fast(route, now, request)
        if isinstance(response, JsonResponse):
            return self._respond(response)
        self._awaited = request
        response.add_done_callback(partial(self._respond_later, route, now, request))

    def on_response_complete(self) -> None:
        if not self._is_receiving:
            self._read_deadline = perf_counter() + IDLE_SECONDS
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        """Reads on until the client closes, or the reset of the connection could overtake the answer."""
        if self._header_bytes > MAX_HEADER_BYTES:
            refusal = Refusal(431, f"the headers may have at most {MAX_HEADER_BYTES} bytes")
        else:
            refusal = Refusal(400, f"this is not HTTP, or the URL has over {MAX_URL_BYTES} bytes")
        if self._is_answering():
            return self.transport.close()
        self._respond(JsonResponse(refusal.status, [_CLOSE], refusal.body))
        self.transport.write_eof()
        self._is_refused = True

    def shutdown(self) -> None:
        if (self._arriving or self._awaited) and not self.pipeline:
            self._closes_after_response = True
        else:
            super().shutdown()

    def pause_writing(self) -> None:
        self._write_deadline = perf_counter() + IDLE_SECONDS
        super().pause_writing()

    def resume_writing(self) -> None:
        self._write_deadline = inf
        super().resume_writing()

    def _as_fast_request(self) -> tuple[Route, FastRequest] | None:
        parser, headers = self.parser, dict(reversed(self.headers))  # the first of a name counts
        if self._is_answering() or self.flow.write_paused or parser.should_upgrade():
            return None
        if b"expect" in headers or b"transfer-encoding" in headers or not parser.should_keep_alive():
            return None
        method = parser.get_method().decode()
        if method == "HEAD" or parser.get_http_version() != "1.1":
            return None
        if int(headers.get(b"content-length", 0)) > SMALL_BODY_BYTES:
            return None
        url, state = parse_url(self.url), self._gateway.state
        path = unquote(url.path.decode("ascii"))
        try:
            route, path_params = self._gateway.table.find(method, path)
            may_name_users = state.keys.admit(route.access, headers.get(b"authorization", b""))
        except Refusal:
            return None
        if not route.is_fast:
            return None
        return route, FastRequest(state, path, path_params, url.query or b"", b"", may_name_users, [])

    def _is_answering(self) -> bool:
        return self._awaited is not None or (self.cycle is not None and not self.cycle.response_complete)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        if self._awaited is None:
            return super()._start_asgi_task(cycle, app)
        self.flow.pause_reading()  # answers must leave in the order of their requests
        self.pipeline.appendleft((cycle, app))

    def _respond_later(
        self, route: Route, start: float, request: FastRequest, done: asyncio.Future[bytes]
    ) -> None:
        response = self._gateway.finish_fast(route, start, request, done)
        self._awaited = None
        if not self.transport.is_closing():
            self._respond(response)
            if self.pipeline:
                self.on_response_complete()

    def _respond(self, response: JsonResponse) -> None:
        status, headers, body = response
        closing = [_CLOSE] if self._closes_after_response else []
        lines = [b"%b: %b\r\n" % header for header in self.server_state.default_headers + headers + closing]
        self.transport.write(_RESPONSE % (STATUS_LINE[status], len(body), b"".join(lines), body))
        if closing:
            self.transport.close()

    def _check_deadlines(self) -> None:
        now = perf_counter()
        waits_for_client = not self.flow.read_paused if self._is_receiving else not self._is_answering()
        if now > self._write_deadline or (waits_for_client and now > self._read_deadline):
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(_CHECK_SECONDS, self._check_deadlines)
