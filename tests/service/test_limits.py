"""What a client can make a worker hold or do, over real sockets to a server in this process."""

import http.client
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from threading import Event, Thread

import httpx
import orjson
import psycopg
import pytest
import uvicorn

from sagerec_index.query.recommender import Recommender
from sagerec_service import gateway, protocol, worker
from sagerec_service.app import create_app
from sagerec_service.settings import ServiceSettings
from tests import stores
from tests.servers import HOST, wait_until
from tests.service.processes import ADMIN, ADMIN_KEY, ids, metric


class Listening:
    def __init__(self, store, stack):
        listener = stack.enter_context(socket.create_server((HOST, 0)))
        self.port, self._stack = listener.getsockname()[1], stack
        self.app = create_app(store.settings, ServiceSettings(admin_key=ADMIN_KEY))
        server = uvicorn.Server(worker.configuration(self.app))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        wait_until(lambda: server.started)
        client = httpx.Client(
            base_url=f"http://{HOST}:{self.port}", trust_env=False, verify=False, timeout=30
        )
        self.client = stack.enter_context(client)

    def send(self, data):
        connection = self._stack.enter_context(socket.create_connection((HOST, self.port), 30))
        connection.sendall(data)
        return connection


@pytest.fixture
def listen():
    with ExitStack() as stack:
        yield lambda store: Listening(store, stack)


@pytest.fixture
def service(listen, shared_store):
    return listen(shared_store)


@pytest.fixture
def stalled(monkeypatch):
    """Every list waits for `may_end`, and `begun` collects the queries."""
    reply, begun, may_end = Recommender.reply, [], Event()

    def stalling(recommender, query):
        begun.append(query)
        assert may_end.wait(30)
        return reply(recommender, query)

    monkeypatch.setattr(Recommender, "reply", stalling)
    yield begun, may_end
    may_end.set()


def post(path, body):
    content = orjson.dumps(body)
    return b"POST %b HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (path, len(content), content)


def response_of(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.headers, response.read()


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET /similar/1 HTTP/1.1\r\nCookie: %b\r\n\r\n" % (b"x" * 60_000), 200),
        (b"GET /similar/1?%b HTTP/1.1\r\n\r\n" % (b"exclude=2&" * 6000), 200),
        (b"GET /similar/1 HTTP/1.1\r\nCookie: %b\r\n\r\n" % (b"x" * 66_000), 431),
        (b"GET /healthz HTTP/1.1\r\n%b\r\n" % (b"A: b\r\n" * 12_000), 431),
        (b"GET /healthz HTTP/1.1\r\nEndless: %b" % (b"x" * 2**22), 431),
        (b"GET /similar/%b HTTP/1.1\r\n\r\n" % (b"x" * 66_000), 400),
        (b"hello\r\n\r\n", 400),
    ],
    ids=range(7),
)
def test_the_head_of_a_request_is_limited(service, head, status):
    got, _, body = response_of(service.send(head))
    assert got == status
    assert ("items" if status == 200 else "detail") in orjson.loads(body)


def test_silent_and_half_requests_are_closed_but_a_connection_in_use_is_kept(service, monkeypatch):
    assert protocol.REQUEST_SECONDS + protocol._CHECK_SECONDS < 30
    monkeypatch.setattr(protocol, "REQUEST_SECONDS", 0.3)
    monkeypatch.setattr(protocol, "_CHECK_SECONDS", 0.05)
    whole = b"GET /similar/1 HTTP/1.1\r\n\r\n"
    kept = service.send(whole)
    assert response_of(kept)[0] == 200
    halves = [b"", whole[:-2], whole + whole[:9], post(b"/recommend", {})[:-1]]
    halves.append(b"POST /recommend HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{")
    for connection in [service.send(half) for half in halves]:
        with suppress(ConnectionResetError):
            connection.makefile("rb").read()  # times out unless the service closes it
    kept.sendall(whole)
    assert response_of(kept)[0] == 200


def test_pipelined_requests_are_answered_in_order(service):
    slow, plain = post(b"/batch", {"queries": []}), b"GET %b HTTP/1.1\r\n\r\n"
    last = b"GET /similar/nobody HTTP/1.1\r\nConnection: close\r\n\r\n"
    connection = service.send(slow + plain % b"/similar/1" + plain % b"/healthz" + slow + last)
    responses = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    keys = [next(iter(orjson.loads(response.partition(b"\r\n\r\n")[2]))) for response in responses]
    assert keys == ["answers", "version", "status", "answers", "detail"]


def test_batches_wait_in_a_bounded_queue_and_abandoned_ones_are_dropped(service, stalled):
    (begun, may_end), batch = stalled, post(b"/batch", {"queries": [{}] * 50})
    connections = [service.send(batch) for _ in range(18)]
    wait_until(lambda: len(begun) == 2)
    status, headers, _ = response_of(service.send(batch))
    assert (status, headers["Retry-After"]) == (503, "1")
    for connection in connections:
        connection.close()
    for _ in range(2):  # by then the loop has seen every connection end
        assert service.client.get("/healthz").status_code == 200
    may_end.set()
    wait_until(lambda: metric(service.client, "sagerec_requests_total", status="499") == 18)
    assert len(begun) == 2


def test_only_so_many_large_bodies_are_held(service, monkeypatch):
    monkeypatch.setattr(gateway, "_MAX_LARGE_BODIES", 2)
    large = b"{}" + b" " * 100_000
    head = b"POST /recommend HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(large)
    held = [service.send(head + large[:-1]) for _ in range(2)]
    wait_until(lambda: service.client.post("/recommend", content=large).status_code == 503)
    assert len(ids(service.client.post("/recommend", json={}))) == 10
    held[0].sendall(b" ")
    assert response_of(held[0])[0] == 200
    assert len(ids(service.client.post("/recommend", content=large))) == 10


def test_edits_behind_an_open_transaction_hold_up_no_read(tmp_path, database_url, listen, monkeypatch):
    monkeypatch.setattr(gateway, "_TURN_WAIT_SECONDS", 0.5)
    store = stores.at(tmp_path, database_url=database_url)
    stores.publish(store)
    client = listen(store).client
    client.delete("/items/119", headers=ADMIN).raise_for_status()
    with ThreadPoolExecutor(45) as threads, psycopg.connect(database_url) as holder:
        for (table,) in holder.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"):
            holder.execute(f"LOCK TABLE {table} IN EXCLUSIVE MODE")
        edits = [threads.submit(client.delete, f"/items/{n}", headers=ADMIN) for n in range(45)]
        wait_until(lambda: sum(edit.done() for edit in edits) >= 45 - gateway._TURNS)
        assert {edit.result().status_code for edit in edits if edit.done()} == {503}
        assert {client.get(path).status_code for path in ("/items?q=film", "/map", "/similar/99")} == {200}
