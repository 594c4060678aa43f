"""Two workers under load through publishes, a rollback, edits, Redis outages and killed trainers.

Then events and queries through killed workers, publishes and restarts of PostgreSQL: see soak_events.py.

python -m benchmarks.soak [--only versions|events] [--publishes 20] [--rounds 3]

Ends with status 1 if a request failed, a hidden item showed, an edit or an event was lost, an event was
doubled or late, or memory grew. Most versions are made without training, so that it takes minutes.
Needs redis-server and PostgreSQL.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event, Thread
from unittest.mock import patch

import httpx

from benchmarks import soak_events
from sagerec.__main__ import main as sagerec
from sagerec_index.store.store import Store
from tests import planted, stores
from tests.servers import Redis, wait_until
from tests.service.processes import ADMIN, Service

_ITEMS = 5000
_QUERIED = 2000  # only later items are hidden, so every query must succeed
_CLIENTS = 8
_WORKERS = 2
_OUTAGE_SECONDS = 4
_HIDING_SECONDS = 1
_MAX_GROWTH = 1.05
_STAGES = {
    "reading": ("sagerec_training.run.publish.read", 0),
    "training": ("sagerec_training.run.torch_process.Worker.result", 15),
    "indexing": ("sagerec_training.run.assemble.build_index", 0),
    "the gate": ("sagerec_training.run.publish.flaws_of", 0),
    "sealing": ("sagerec_index.store.store.seal", 0),
    "the swap": ("sagerec_index.store.local.LocalBackend.write_ledger", 0),
}
"""The call in which a trainer is killed, and after how many seconds."""


class Load:
    """Clients that ask all three queries, and check each answer."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._stop = Event()
        self.phase = "publishes and edits"
        self.hidden_since: dict[str, float] = {}
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.faults: list[str] = []
        self.lags = [0.0]
        """How long after it was hidden an item was still listed."""

    @contextmanager
    def running(self) -> Iterator[None]:
        clients = [Thread(target=self._keep_asking, args=(Random(n),)) for n in range(_CLIENTS)]
        for client in clients:
            client.start()
        try:
            yield
        finally:
            self._stop.set()
            for client in clients:
                client.join()

    def _keep_asking(self, random: Random) -> None:
        while not self._stop.is_set():
            with self._service.client(headers=ADMIN) as client:  # a new connection may reach another worker
                for _ in range(100):
                    self._ask(client, random)
                    self._stop.wait(0.02)

    def _ask(self, client: httpx.Client, random: Random) -> None:
        phase, asked = self.phase, time.monotonic()
        try:
            answer = _query(client, random, list(self.hidden_since)[-1:]).raise_for_status().json()
        except httpx.HTTPError as error:
            return self.faults.append(f"{phase}: {error!r}")
        self.seconds[phase].append(time.monotonic() - asked)
        found = [item["id"] for item in answer["items"]]
        if len(set(found)) < 10:
            self.faults.append(f"{phase}: a list of {len(set(found))} items")
        self.lags += [asked - self.hidden_since[id] for id in found if id in self.hidden_since]


def _query(client: httpx.Client, random: Random, last_hidden: list[str]) -> httpx.Response:
    id, other = random.randrange(_QUERIED), random.randrange(_QUERIED)
    match random.randrange(5):
        case 0:  # ten items and the hidden one, with room for all
            among = [*last_hidden, *map(str, range(1, 11))]
            return client.get("/similar/0", params={"among": among, "k": 11})
        case 1:
            return client.get(f"/similar/{id % 20}")
        case 2:
            return client.get(f"/similar/{id}?exclude={other}")
        case 3:
            return client.post("/context-query", json={"movie_id": id, "genre_mask": ["Horror"]})
    return client.post("/recommend", json={"user_id": f"u{id}", "history": [other]})


class Operator:
    """Does what happens to a service in a bad month."""

    def __init__(self, store: Store, service: Service, load: Load, scratch: Path) -> None:
        self._store, self._service, self._load = store, service, load
        self._tables = planted.write_tables(scratch, *_data())
        self.added: list[str] = []
        self.swap_seconds: list[float] = []
        self.megabytes: list[float] = []

    def publish(self, seed: int) -> None:
        self._await_swap(stores.publish(self._store, planted.dataset(*_data()), seed=seed).version)
        self._edit(seed)
        time.sleep(2 * _HIDING_SECONDS)
        self.megabytes.append(sum(w.memory_info().rss for w in self._service.workers()) / 2**20)

    def roll_back(self) -> None:
        self._load.phase = "rollback"
        self._await_swap(self._store.rollback().name, times=2)
        time.sleep(_HIDING_SECONDS)

    def break_redis(self, redis: Redis) -> None:
        for state, fault, cure in (("killed", redis.kill, redis.start), ("frozen", redis.freeze, redis.thaw)):
            self._load.phase = f"Redis {state}"
            fault()
            time.sleep(_OUTAGE_SECONDS)
            cure()
            time.sleep(_OUTAGE_SECONDS / 2)

    def kill_trainers(self) -> None:
        self._load.phase = "trainers killed"
        ledger = self._store.ledger()
        for stage, (call, delay) in _STAGES.items():
            arguments = self._training(steps=100_000 if stage == "training" else 5)
            trainer = get_context("spawn").Process(target=_train_and_die, args=(arguments, call, delay))
            trainer.start()
            trainer.join()
            if trainer.exitcode != -signal.SIGKILL or self._store.ledger() != ledger:
                self._load.faults.append(f"the trainer killed at {stage} ran on, or changed the store")

    def train(self) -> None:
        self._load.phase = "training"
        subprocess.run([sys.executable, "-m", "sagerec", *self._training(5)], check=True, capture_output=True)
        self._await_swap(self._store.versions()[0].name)

    def lost_edits(self) -> list[str]:
        expected = dict.fromkeys(self.added, 200) | dict.fromkeys(self._load.hidden_since, 404)
        with self._service.client() as client:
            return [id for id, status in expected.items() if client.get(f"/items/{id}").status_code != status]

    def _training(self, steps: int) -> list[str]:
        data, items = map(str, self._tables)
        return [
            "train",
            data,
            "--items",
            items,
            "--store",
            self._store.settings.store,
            f"--set=items.steps={steps}",
        ]

    def _edit(self, number: int) -> None:
        """Hides an item that cached lists hold."""
        with self._service.client(headers=ADMIN) as client:
            client.put(f"/items/new-{number}", json={"title": "New", "genres": ["Drama"]}).raise_for_status()
            self.added.append(f"new-{number}")
            listed = [item["id"] for item in client.get(f"/similar/{number % 20}?k=100").json()["items"]]
            id = next(id for id in listed if id.isdigit() and int(id) >= _QUERIED)
            client.delete(f"/items/{id}").raise_for_status()
            self._load.hidden_since[id] = time.monotonic()

    def _await_swap(self, version: str, times: int = 1) -> None:
        """Each worker logs the version that it begins to serve."""
        started = time.monotonic()
        wait_until(
            lambda: sum(line.get("version") == version for line in self._service.log()) == times * _WORKERS
        )
        self.swap_seconds.append(time.monotonic() - started)


def _data() -> tuple[list[object], list[object]]:
    return planted.catalogue(_ITEMS), planted.interactions(_ITEMS, users=1000)


def _train_and_die(arguments: list[str], call: str, delay: float) -> None:
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def die(*_: object, **__: object) -> None:
        time.sleep(delay)  # while the child process trains
        os.killpg(os.getpid(), signal.SIGKILL)

    with patch(call, die), patch("sys.argv", ["sagerec", *arguments]):
        sagerec()


def report(load: Load, operator: Operator) -> list[str]:
    """Prints the figures, and returns what went wrong."""
    print("| Phase | Requests | p99, ms | Slowest, ms |\n|---|---|---|---|")
    for phase, seconds in load.seconds.items():
        p99, slowest = sorted(seconds)[int(0.99 * len(seconds))], max(seconds)
        print(f"| {phase} | {len(seconds):,} | {1000 * p99:.0f} | {1000 * slowest:.0f} |")
    quarter = len(operator.megabytes) // 4
    early, late = median(operator.megabytes[quarter : 2 * quarter]), median(operator.megabytes[-quarter:])
    print(f"\n{len(operator.swap_seconds)} swaps, the slowest in {max(operator.swap_seconds):.2f} s")
    print(
        f"The workers' memory: {early:.0f} MiB in the second quarter of the publishes, {late:.0f} in the last"
    )
    print(f"A hidden item was listed at most {max(load.lags):.2f} s later")
    faults = [*load.faults, *(f"the edit of {id} was lost" for id in operator.lost_edits())]
    faults += ["a hidden item showed for too long"] * (max(load.lags) > _HIDING_SECONDS)
    return faults + ["memory grew"] * (late > _MAX_GROWTH * early)


def soak_versions(publishes: int) -> list[str]:
    with TemporaryDirectory() as name, Redis(Path(mkdtemp(dir=name))).running() as redis:
        store = stores.at(Path(name, "store"))
        stores.publish(store, planted.dataset(*_data()))
        service = Service(store.settings.store, Path(name), _WORKERS, redis_url=redis.url, cache_megabytes=4)
        load = Load(service)
        operator = Operator(store, service, load, Path(name))
        with service.running():
            workers = service.workers()
            with load.running():
                for seed in range(1, publishes + 1):
                    operator.publish(seed)
                operator.roll_back()
                operator.break_redis(redis)
                operator.kill_trainers()
                operator.train()
            faults = report(load, operator) + ["a worker died"] * (service.workers() != workers)
    print(f"{len(operator.added) + len(load.hidden_since)} edits were made\n")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["versions", "events"])
    parser.add_argument("--publishes", type=int, default=20, choices=range(4, 1001), metavar="4..1000")
    parser.add_argument(
        "--rounds", type=int, default=3, help="of a publish, a kill and a restart under events"
    )
    options = parser.parse_args()
    faults = [] if options.only == "events" else soak_versions(options.publishes)
    faults += [] if options.only == "versions" else soak_events.soak_both(options.rounds)
    if faults:
        sys.exit("\n".join(f"{count} x {fault}" for fault, count in Counter(faults).items()))
    print("No request failed that should have succeeded, and nothing was lost")


if __name__ == "__main__":
    main()
