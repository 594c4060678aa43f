"""Stores as real services see them."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests import stores
from tests.servers import wait_until
from tests.service.processes import ADMIN, Service, ids, metric


@pytest.fixture
def serve(tmp_path_factory):
    """Each service has a temporary folder of its own, as if it were on another machine."""
    with ExitStack() as stack:

        def serve(store, **settings):
            service = Service(store.settings.store, tmp_path_factory.mktemp("replica"), **settings)
            stack.enter_context(service.running())
            return service, stack.enter_context(service.client(headers=ADMIN))

        yield serve


def version(client):
    return client.get("/similar/1").json().get("version")


def test_two_replicas_share_versions_edits_and_answers(remote, database_url, redis_server, serve):
    one, other = (serve(remote, database_url=database_url, redis_url=redis_server.url)[1] for _ in range(2))
    assert one.get("/readyz").status_code == 503
    for seed in range(2):
        name = stores.publish(remote, seed=seed).version
        wait_until(lambda name=name: version(one) == version(other) == name)

    top = ids(one.get("/similar/1"))[0]
    assert one.delete(f"/items/{top}").status_code == 204
    assert other.put("/items/new", json={"title": "New", "genres": ["Noir"]}).status_code == 200
    assert top not in ids(other.get("/similar/1"))
    wait_until(lambda: one.get("/genres").json()["genres"][-1] == "Noir")
    requests = (f"/similar/2?k={k}" for k in range(1, 1000))

    def is_shared(request):
        one.get(request)
        return other.get(request).headers["X-Cache"] == "redis"

    wait_until(lambda: is_shared(next(requests)))
    name = remote.rollback().name
    wait_until(lambda: version(one) == version(other) == name)
    assert ids(one.get("/similar/new")) == ids(other.get("/similar/new"))
    assert one.get(f"/items/{top}").status_code == 404


def test_a_service_outlives_pruning_and_a_truncated_file(tmp_path, serve):
    store = stores.at(tmp_path, keep_versions=2)
    stores.publish(store)
    service, client = serve(store)
    wait_until(lambda: version(client))
    service.freeze()
    sound, newest = [stores.publish(store, seed=seed) for seed in range(3)][1:]
    os.truncate(stores.file_of(store, newest), 200)
    service.thaw()
    wait_until(lambda: ids(client.get("/similar/2")) and version(client) == sound.version)
    wait_until(lambda: metric(client, "sagerec_store_problem") == 1)  # it is noted just after the swap
    assert sum(f"{newest.version} is damaged" in line["message"] for line in service.log()) == 1


def test_a_read_only_store_serves_its_edits_and_refuses_more(store):
    store.edits.hide("1")
    root = Path(store.settings.store)
    for path in [root, *root.rglob("*")]:
        path.chmod(0o555)
    reader = """
        import ctypes, os, sys
        from sagerec_index.schema.errors import StoreError
        from tests import stores
        if os.geteuid() == 0:  # gives up the capabilities with which root ignores permissions
            assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), bytes(24)) == 0
        store = stores.at(sys.argv[1])
        print(store.open().catalogue.row("1"))
        try:
            store.edits.hide("2")
        except StoreError as error:
            print(error)
    """
    with stores.python(reader, root) as process:
        hidden_row, refusal = process.stdout.read().splitlines()
    assert hidden_row == "None"
    assert "readonly" in refusal
