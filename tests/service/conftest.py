from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from sagerec_service.app import create_app
from sagerec_service.settings import ServiceSettings
from tests import stores
from tests.service.processes import ADMIN_KEY, Service


def in_process(store, public_data=False, **settings):
    settings = ServiceSettings(**{"admin_key": ADMIN_KEY, **settings})
    return TestClient(create_app(store.settings, settings, public_data))


@pytest.fixture
def start():
    """Starts an app in this process, and returns a client for it."""
    with ExitStack() as stack:
        yield lambda store, **settings: stack.enter_context(in_process(store, **settings))


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    """For tests that change nothing."""
    store = stores.at(tmp_path_factory.mktemp("store"))
    stores.publish(store)
    return store


@pytest.fixture(scope="module")
def client(shared_store):
    with in_process(shared_store) as client:
        yield client


@pytest.fixture
def serve(tmp_path_factory):
    """Starts `sagerec serve`."""
    with ExitStack() as stack:

        def serve(store, **settings):
            service = Service(store.settings.store, tmp_path_factory.mktemp("service"), **settings)
            return stack.enter_context(service.running())

        yield serve
