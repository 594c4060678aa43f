"""The service as real processes."""

import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import psutil
import pytest

from sagerec_index.schema.requests import SimilarQuery
from tests import planted, stores
from tests.servers import HOST, wait_until
from tests.service.processes import ADMIN, ADMIN_KEY, Service, client_of_each_worker, ids, metric


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    store = stores.at(tmp_path_factory.mktemp("store"))
    stores.publish(store)
    with Service(store.settings.store, tmp_path_factory.mktemp("service"), workers=3).running() as service:
        yield store, service


def test_every_scrape_counts_the_requests_of_all_workers(trio):
    with client_of_each_worker(trio[1]) as clients:
        assert [client.get("/similar/119?k=7").headers["X-Cache"] for client in clients] == ["miss"] * 3
        before = metric(clients[0], "sagerec_requests_total")
        for n in range(100):
            clients[n % 3].get(f"/similar/{n}")
        assert [metric(clients[n % 3], "sagerec_requests_total") - before for n in range(10)] == [100] * 10


def test_all_workers_switch_under_load_with_ids_and_vectors_as_one(trio):
    store, service = trio
    query, stop = SimilarQuery(item_id="1", k=200), Event()
    old = store.open()

    def keep_asking(client):
        answers = set()
        while not stop.wait(0.01):
            answers.add(client.get("/similar/1?k=200").content)
        return answers | {client.get("/similar/1?k=200").content}

    items = [("new", "New (2030)", ["Horror"]), *planted.catalogue()[118::-1]]
    events = [event for event in planted.interactions()[::-1] if event[1] != "119"]
    with client_of_each_worker(service) as clients, ThreadPoolExecutor(3) as threads:
        asking = [threads.submit(keep_asking, client) for client in clients]
        try:
            version = stores.publish(store, planted.dataset(items, events), seed=1).version
            wait_until(lambda: sum(f"version {version}" in line["message"] for line in service.log()) == 3)
        finally:
            stop.set()
        for answers in asking:
            assert answers.result() - {old.answer_json(query)} == {store.open().answer_json(query)}


def test_an_edit_reaches_all_workers(trio):
    with client_of_each_worker(trio[1]) as clients:
        (best,) = {ids(client.get("/similar/2"))[0] for client in clients}
        assert clients[0].delete(f"/items/{best}", headers=ADMIN).status_code == 204
        assert best not in ids(clients[0].get("/similar/2"))
        wait_until(lambda: all(best not in ids(client.get("/similar/2")) for client in clients))


def test_a_dead_worker_is_replaced_and_its_counts_stay(trio):
    _, service = trio
    with client_of_each_worker(service) as clients:
        for client in clients:
            client.get("/similar/3")
        counted = metric(clients[0], "sagerec_requests_total")
        victim = service.workers()[1]
        victim.kill()
        wait_until(lambda: not victim.is_running() and len(service.workers()) == 3)
        assert metric(clients[0], "sagerec_requests_total") == counted
    with client_of_each_worker(service) as clients:
        assert [len(ids(client.get("/similar/3"))) for client in clients] == [10] * 3
        wait_until(lambda: metric(clients[0], "sagerec_workers") == 3)


def test_a_worker_is_replaced_after_the_temporary_folder_was_swept(store, tmp_path):
    service, temporary = Service(store.settings.store, tmp_path, workers=2), tmp_path / "tmp"
    temporary.mkdir()
    service._options["env"]["TMPDIR"] = str(temporary)
    with service.running():
        shutil.rmtree(temporary)
        victim = service.workers()[0]
        victim.kill()
        wait_until(lambda: not victim.is_running() and len(service.workers()) == 2)
        with client_of_each_worker(service) as clients:
            assert [len(ids(client.get("/similar/3"))) for client in clients] == [10] * 2


def test_logs_are_json_and_hold_no_key_and_no_person(trio):
    _, service = trio
    with service.client(headers=ADMIN) as client:
        client.post("/recommend", json={"user_id": "u17", "history": ["private"]}).raise_for_status()
        client.post("/recommend", json={"user_id": "u17", "history": "private"})
        client.get("/similar/1?exclude=private", headers={"Authorization": "Bearer private"})
        client.put("/items/7", json={}).raise_for_status()
    log = service.log()
    assert "error" not in {line["level"] for line in log}
    assert log[-1]["item"] == "7"
    assert not any(secret in json.dumps(log) for secret in (ADMIN_KEY, "u17", "private"))


def test_clients_that_hang_up_on_a_frozen_redis_mislead_no_other(store, serve, redis_server):
    recommender = store.open()
    expected = [recommender.answer_json(SimilarQuery(item_id=id)) for id in range(40)]
    service = serve(store, redis_url=redis_server.url, cache_megabytes=0)
    with service.client() as client:
        wait_until(lambda: {client.get(f"/similar/{id}").headers["X-Cache"] for id in range(40)} == {"redis"})
        for frozen_for in (10, 40):
            redis_server.freeze()
            for id in range(frozen_for):
                with socket.create_connection((HOST, service.port)) as connection:
                    connection.sendall(b"GET /similar/%d HTTP/1.1\r\nHost: test\r\n\r\n" % id)
            if frozen_for == 40:  # this time, until the service gives up on it
                assert client.get("/similar/1").content == expected[1]
            redis_server.thaw()
            assert [client.get(f"/similar/{id}").content for id in range(39, -1, -1)] == expected[::-1]


def test_processes_share_answers_through_redis(store, serve, redis_server):
    service, asked = serve(store, redis_url=redis_server.url, workers=2), count()
    with client_of_each_worker(service) as (one, other):

        def is_shared():
            path = f"/similar/1?exclude={next(asked)}"
            first = one.get(path)
            one.get(f"{path}&k=1")  # its read goes out with the first answer's write, or after it
            second = other.get(path)
            assert (first.headers["X-Cache"], first.content) == ("miss", second.content)
            return second.headers["X-Cache"] == "redis"

        wait_until(is_shared)


def test_shutdown_finishes_the_request_under_way(store, serve):
    service = serve(store)
    with socket.create_connection((HOST, service.port)) as connection:
        head = b"POST /recommend HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
        connection.sendall(head)
        assert b"100 Continue" in connection.recv(1000)
        with socket.create_connection((HOST, service.port)) as idle:
            idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n")
            idle.recv(1)
            service.process.terminate()
            idle.makefile("rb").read()  # the worker closes idle connections as it begins to shut down
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((HOST, service.port))
        connection.sendall(b"{}")
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 200")
    assert b'"model":"popular"' in answer
    assert service.process.wait(30) == 0


def test_after_kill_9_the_port_is_free_and_acknowledged_edits_remain(store, serve):
    service = serve(store)
    with service.client(headers=ADMIN) as client:
        client.put("/items/new", json={"title": "New"}).raise_for_status()
        client.delete("/items/5").raise_for_status()
    (worker,) = service.workers()
    service.process.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    with serve(store, port=service.port).client() as client:
        assert client.get("/items/new").json()["title"] == "New"
        assert client.get("/items/5").status_code == 404


def test_workers_of_a_parent_that_has_searched_start_afresh_with_one_thread(store, tmp_path):
    script = """if True:
        import sys
        from sagerec_index.schema.requests import SimilarQuery
        from sagerec_service.server import serve
        from sagerec_service.settings import ServiceSettings
        from sagerec_index.store.store import Store
        from sagerec_index.store.store import StoreSettings
        settings = StoreSettings(store=sys.argv[1])
        Store(settings).open().answer(SimilarQuery(item_id=1))
        serve(settings, ServiceSettings(port=sys.argv[2]))
    """
    service = Service(store.settings.store, tmp_path)
    service._command = [sys.executable, "-c", script, store.settings.store, str(service.port)]
    service._options["env"]["OMP_NUM_THREADS"] = "4"
    with service.running(), service.client() as client:
        assert len(ids(client.get("/similar/1?diversity=1"))) == 10
        assert [worker.environ()["OMP_NUM_THREADS"] for worker in service.workers()] == ["1"]


@pytest.mark.parametrize(
    ("variables", "says"),
    [
        ({}, "Address already in use"),
        ({"SAGEREC_PORT": "0", "SAGEREC_REDIS_URL": f"redis://:hunter2@{HOST}:port"}, "redis_url"),
    ],
)
def test_a_service_that_cannot_start_says_why(store, monkeypatch, variables, says):
    with socket.create_server((HOST, 0)) as taken:
        for name, value in {"SAGEREC_PORT": str(taken.getsockname()[1]), **variables}.items():
            monkeypatch.setenv(name, value)
        command = [sys.executable, "-m", "sagerec", "serve", "--store", store.settings.store]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert says in result.stderr
    assert "Traceback" not in result.stderr
    assert "hunter2" not in result.stderr
