"""The fixtures last for this package only: while Playwright runs, no other test could start an event loop."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import stores
from tests.explorer import sample_store
from tests.explorer.pages import Explorer
from tests.servers import HOST, program
from tests.service.processes import Service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium", "chromium")
    offline = [
        "--disable-background-networking",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=offline) as browser,
    ):
        yield browser


@pytest.fixture(scope="package")
def store(browser, tmp_path_factory):
    store = stores.at(tmp_path_factory.mktemp("store"))
    sample_store.publish_history(store)
    return store


@pytest.fixture(scope="package")
def service(store, tmp_path_factory):
    with Service(store.settings.store, tmp_path_factory.mktemp("service")).running() as service:
        yield service


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails if a script throws, breaks the policy or asks another host."""
    explorers = []
    with ExitStack() as stack:

        def visit(service, **options):
            context = stack.enter_context(browser.new_context(**options))
            explorers.append(Explorer(context.new_page(), stack.enter_context(service.client()), service.url))
            return explorers[-1]

        yield visit
    assert [fault for explorer in explorers for fault in explorer.faults] == []


@pytest.fixture
def explorer(visit, service):
    return visit(service)
