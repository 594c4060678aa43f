"""The soak's second part: events and queries through kills, publishes and a restart of PostgreSQL.

It runs once with two workers on SQLite, and once with two replicas of two workers each on PostgreSQL.
"""

import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Event

import httpx
import psutil

from sagerec_index.store.store import Store
from tests import planted, stores
from tests.servers import Postgres, wait_until
from tests.service.processes import ADMIN, Service

_ITEMS = 600
_WORKERS = 2
_WRITERS = 6
_REQUESTS_OF_A_PERSON = 20
_CHECKED_CONNECTIONS = 4
_PAUSE_SECONDS = 1.5
_MAX_LAG = 1


class Site:
    """Sends events as a careful site does: with ids, again and again until they are acknowledged."""

    def __init__(self, services: list[Service]) -> None:
        self._services = services
        self._stop = Event()
        self.expects_hangups = self.expects_refusals = False
        self.acknowledged: list[str] = []
        """The serial number of each event, which it carries as its order."""
        self.items: dict[str, set[str]] = defaultdict(set)
        self.counts: Counter[str] = Counter()
        self.lags = [0.0]
        self.faults: list[str] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(_WRITERS) as pool:
            writers = [pool.submit(self._keep_sending, number) for number in range(_WRITERS)]
            try:
                yield
            finally:
                self._stop.set()
        for writer in writers:
            writer.result()

    def unseen(self) -> list[str]:
        """The people of whom some worker knows too much or too little."""
        wrong = []
        for service in self._services * _CHECKED_CONNECTIONS:
            with service.client(headers=ADMIN) as client:
                wrong += [user for user, items in self.items.items() if self._own(client, user) != items]
        return wrong

    def _keep_sending(self, writer: int) -> None:
        random = Random(writer)
        for person in count():
            # New connections, which may reach other workers.
            here, there = (self._services[(writer + n) % len(self._services)] for n in (0, 1))
            with here.client(headers=ADMIN) as own, there.client(headers=ADMIN) as other:
                for request in range(_REQUESTS_OF_A_PERSON):
                    if self._stop.is_set():
                        return
                    user = f"visitor-{writer}-{person}"
                    items = [str(random.randrange(_ITEMS)) for _ in range(random.choice([1, 1, 3, 20]))]
                    self._send(own, user, items, f"{user}-{request}")
                    self._check(own, other, user)

    def _send(self, client: httpx.Client, user: str, items: list[str], name: str) -> None:
        serials = [f"{name}-{number}" for number in range(len(items))]
        events = [
            {"user_id": user, "item_id": item, "event_id": serial, "order_id": serial}
            for item, serial in zip(items, serials, strict=True)
        ]
        while not (receipt := self._post(client, "/events", {"events": events})):
            self.counts["retries"] += 1
            time.sleep(0.05)
        if receipt["duplicates"] not in (0, len(events)):
            self.faults.append("a request was stored in part")
        self.counts["duplicates"] += receipt["duplicates"]
        self.acknowledged += serials
        self.items[user].update(items)

    def _check(self, own: httpx.Client, other: httpx.Client, user: str) -> None:
        acknowledged = time.monotonic()
        # After a hangup the client is with another worker, and in an outage no worker can look a person up.
        if self._own(own, user) != self.items[user] and self._is_calm():
            self.faults.append("an event didn't count in its worker's next answer")
        asked = acknowledged
        while self._own(other, user) != self.items[user] and self._is_calm():
            if asked > acknowledged + 5 * _MAX_LAG:
                break
            time.sleep(0.02)
            asked = time.monotonic()
        self.lags.append(asked - acknowledged)

    def _is_calm(self) -> bool:
        return not (self.expects_hangups or self.expects_refusals)

    def _own(self, client: httpx.Client, user: str) -> set[str] | None:
        answer = self._post(client, "/recommend", {"user_id": user, "seen": "only", "k": _ITEMS})
        self.counts["queries"] += 1
        return answer and {item["id"] for item in answer["items"]}

    def _post(self, client: httpx.Client, path: str, body: object) -> dict | None:
        try:
            response = client.post(path, json=body)
        except httpx.TransportError as error:
            self.faults += [] if self.expects_hangups else [f"{path}: {error!r}"]
            return None
        if response.is_success:
            return response.json()
        if not (self.expects_refusals and (path, response.status_code) == ("/events", 503)):
            self.faults.append(f"{path}: {response.status_code} {response.text}")
        return None


class Operator:
    def __init__(self, store: Store, services: list[Service], site: Site, scratch: Path) -> None:
        self._store, self._services, self._site = store, services, site
        self._tables = planted.write_tables(scratch, *_data())

    def publish(self, seed: int) -> None:
        stores.publish(self._store, planted.dataset(*_data()), seed=seed)
        time.sleep(_PAUSE_SECONDS)

    def train(self) -> None:
        """Unlike a planted version, this one learns the events so far, while more arrive."""
        data, items = map(str, self._tables)
        location, url, _ = stores.arguments(self._store)
        options = [
            "--store",
            location,
            f"--set=database_url={url}",
            "--set=items.steps=5",
            "--set=ranker=false",
        ]
        command = [sys.executable, "-m", "sagerec", "train", data, "--items", items, "--force", *options]
        subprocess.run(command, check=True, capture_output=True)
        time.sleep(_PAUSE_SECONDS)

    def kill_worker(self, number: int) -> None:
        service = self._services[number % len(self._services)]
        with self._expecting("expects_hangups"):
            starts = _starts(service)
            service.workers()[0].kill()
            wait_until(lambda: _starts(service) > starts)

    def kill_service(self) -> None:
        with self._expecting("expects_hangups"):
            workers = self._services[0].workers()
            self._services[0].kill()
            psutil.wait_procs(workers, timeout=5)  # until then they hold the port
            self._services[0].start()

    def restart(self, postgres: Postgres) -> None:
        with self._expecting("expects_refusals"):
            postgres.kill()
            time.sleep(2 * _PAUSE_SECONDS)
            postgres.start()

    @contextmanager
    def _expecting(self, fault: str) -> Iterator[None]:
        setattr(self._site, fault, True)
        yield
        time.sleep(_PAUSE_SECONDS)
        setattr(self._site, fault, False)
        time.sleep(_PAUSE_SECONDS)


def _starts(service: Service) -> int:
    """Each worker logs the version that it begins to serve."""
    return sum("version" in line for line in service.log())


def _data() -> tuple[list[object], list[object]]:
    return planted.catalogue(_ITEMS), planted.interactions(_ITEMS)


def soak(rounds: int, has_postgres: bool) -> list[str]:
    """Prints the figures, and returns what went wrong."""
    with ExitStack() as stack:
        scratch, *folders = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(4))
        postgres = stack.enter_context(Postgres(folders[0]).running()) if has_postgres else None
        settings = {"database_url": postgres.new_database()} if postgres else {}
        store = stores.at(scratch / "store", **settings)
        stores.publish(store, planted.dataset(*_data()))
        services = [
            stack.enter_context(Service(store.settings.store, folder, _WORKERS, **settings).running())
            for folder in folders[1 : 3 if postgres else 2]
        ]
        site = Site(services)
        operator = Operator(store, services, site, scratch)
        with site.running():
            for number in range(rounds):
                operator.publish(number + 1)
                operator.kill_worker(number)
                if postgres:
                    operator.restart(postgres)
            operator.kill_service()
            operator.train()
        time.sleep(_MAX_LAG)
        logged = Counter(event.order_id for batch in store.events.view().batches() for event in batch)
        faults = [*site.faults, *("a worker's history of a person is wrong" for _ in site.unseen())]
    lost, doubled = len(set(site.acknowledged) - logged.keys()), logged.total() - len(logged)
    figures = [
        len(site.acknowledged),
        *map(site.counts.__getitem__, ("queries", "retries", "duplicates")),
        lost,
    ]
    name = "PostgreSQL, two replicas" if postgres else "SQLite, two workers"
    print(
        f"| {name} | {' | '.join(f'{n:,}' for n in figures)} | {doubled} | {max(site.lags):.2f} |", flush=True
    )
    faults += ["an acknowledged event was lost"] * lost + ["an event was stored twice"] * doubled
    return faults + ["another worker took too long to see an event"] * (max(site.lags) > _MAX_LAG)


def soak_both(rounds: int) -> list[str]:
    print("| Database | Events | Queries | Retries | Duplicates | Lost | Doubled | Longest lag, s |")
    print("|---" * 8 + "|")
    return soak(rounds, has_postgres=False) + soak(rounds, has_postgres=True)
