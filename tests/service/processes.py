"""`sagerec serve` as a real process, and a client for it."""

import json
import os
import sys
from contextlib import ExitStack, contextmanager

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import HOST, Server, free_port, wait_until

ADMIN_KEY, API_KEY, EVENTS_KEY = "key-of-the-admin", "key-of-the-reader", "key-of-the-site"
ADMIN, READER, EVENTS = ({"Authorization": f"Bearer {key}"} for key in (ADMIN_KEY, API_KEY, EVENTS_KEY))


class Service(Server):
    """Takes settings by name, and has started once all its workers have."""

    def __init__(self, store, folder, workers=1, port=None, **settings):
        port = port or free_port()
        settings = {"store": store, "port": port, "workers": workers, "admin_key": ADMIN_KEY, **settings}
        variables = {f"SAGEREC_{name.upper()}": str(value) for name, value in settings.items()}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SAGEREC_")}
        command = [sys.executable, "-m", "sagerec", "serve"]
        super().__init__(command, port, folder, env={**inherited, **variables, "TMPDIR": str(folder)})
        self.url = f"http://{HOST}:{port}"
        self._worker_count = workers

    def client(self, **options):
        """It keeps its connection, and so stays with one worker."""
        return httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60, **options)

    @property
    def process(self):
        return self._process

    def workers(self):
        children = psutil.Process(self._process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    def log(self):
        return [json.loads(line) for line in (self.folder / "server.log").read_text().splitlines()]

    def _is_ready(self):
        if not super()._is_ready():
            return False
        with self.client(headers=ADMIN) as client:
            return metric(client, "sagerec_workers") == self._worker_count


def metric(client, name, **labels):
    """The sum of the samples with this name and these labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    assert samples, f"no metric is called {name}"
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def ids(response):
    assert response.status_code == 200, response.text
    return [item["id"] for item in response.json()["items"]]


@contextmanager
def client_of_each_worker(service):
    """The others are stopped while one worker accepts its connection."""
    workers, clients = service.workers(), []
    with ExitStack() as stack:
        for worker in workers:
            others = [other for other in workers if other != worker]
            for other in others:
                other.suspend()
            wait_until(lambda: all(other.status() == psutil.STATUS_STOPPED for other in others))  # noqa: B023
            clients.append(stack.enter_context(service.client()))
            clients[-1].get("/healthz")
            for other in others:
                other.resume()
        yield clients
