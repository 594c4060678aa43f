"""Requests per second and p99 on one core, beside a conventional service and a bare ASGI app.

python -m benchmarks.serving STORE [--seconds 3] [--rounds 3] [--kinds hot fresh ...]

  hot      /similar for one of the 10,000 most taken items, each asked before
  fresh    the same with one item excluded, which hardly ever repeats
  context  /context-query with one genre and one item excluded
  history  /recommend for 20 items. The conventional service averages their vectors, whatever the store holds
  person   /recommend for one of 1,000 known users, each with 20 live events, and one item excluded
  busy     hot over 1,000 items, while sagerec takes 100 events and 10 changes of stock each second
  events   /events with one event
  bulk     /events with 100 events
  visitor  hot with a new `visitor_id` in each request, during an experiment. Only sagerec runs this

It works on a copy of STORE, which must be a folder. The servers take turns on the first core, while wrk, with
32 connections, and Redis use the last. Each figure is the median of the rounds.
Needs wrk, redis-server and taskset.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event
from urllib.parse import quote

import httpx
import psutil

from benchmarks import traffic
from benchmarks.traffic import Request, Server
from sagerec_index.query.recommender import Recommender
from tests import stores
from tests.servers import Redis

_BARE = "bare ASGI"
_CONNECTIONS = 32
_HOT_ITEMS = 10_000
_BUSY_ITEMS = _PEOPLE = 1000
_REPEATING = ("hot", "busy")
_RATES_OUT_OF_REACH = {
    "hot": 20_000,
    "fresh": 30_000,
    "context": 30_000,
    "history": 15_000,
    "person": 15_000,
    "busy": 20_000,
    "events": 80_000,
    "bulk": 4_000,
    "visitor": 120_000,
}


class Requests:
    def __init__(self, recommender: Recommender) -> None:
        self._ids = [item.id for item in recommender.search("", _HOT_ITEMS)]
        self._genres = recommender.genres
        self._random = Random(0)
        users = recommender.version.interactions.ids
        self.users = [users[row] for row in self._random.sample(range(len(users)), min(_PEOPLE, len(users)))]
        self.hot_paths = [f"/similar/{quote(id, safe='')}?k=10" for id in self._ids]

    def hot(self) -> Request:
        return self._random.choice(self.hot_paths), None

    def fresh(self) -> Request:
        return f"{self.hot()[0]}&exclude={quote(self._any_id(), safe='')}", None

    def context(self) -> Request:
        id, other = self._random.choices(self._ids, k=2)
        mask = [self._random.choice(self._genres)]
        return "/context-query", {"item_id": id, "genre_mask": mask, "exclude": [other]}

    def history(self) -> Request:
        return "/recommend", {"history": self._random.choices(self._ids, k=20)}

    def person(self) -> Request:
        return "/recommend", {"user_id": self._random.choice(self.users), "exclude": [self._any_id()]}

    def busy(self) -> Request:
        return self.hot_paths[self._random.randrange(min(_BUSY_ITEMS, len(self._ids)))], None

    def events(self, count: int = 1, user_id: str = "") -> Request:
        people = [user_id or f"guest-{self._random.randrange(10**5)}" for _ in range(count)]
        return "/events", {"events": [{"user_id": user, "item_id": self._any_id()} for user in people]}

    def bulk(self) -> Request:
        return self.events(100)

    def visitor(self) -> Request:
        return f"{self.hot()[0]}&visitor_id={self._random.getrandbits(64):x}", None

    def stock_change(self) -> object:
        return {"items": [{"id": self._any_id(), "available": self._random.random() < 0.5}]}

    def _any_id(self) -> str:
        return self._random.choice(self._ids)


@contextmanager
def running(store: str) -> Iterator[dict[str, Server]]:
    uvicorn = [sys.executable, "-m", "uvicorn", "--no-access-log", "--no-proxy-headers", "--no-server-header"]
    commands = {
        "sagerec": ([sys.executable, "-m", "sagerec", "serve"], "/readyz"),
        "conventional": ([*uvicorn, "--factory", "benchmarks.serving_baselines:conventional"], "/docs"),
        _BARE: ([*uvicorn, "--lifespan", "off", "benchmarks.serving_baselines:bare"], "/"),
    }
    with TemporaryDirectory() as folder, Redis(Path(folder)).running() as redis, ExitStack() as stack:
        os.sched_setaffinity(redis._process.pid, {max(os.sched_getaffinity(0))})
        variables = {"SAGEREC_STORE": store, "SAGEREC_REDIS_URL": redis.url, "SAGEREC_ADMIN_KEY": traffic.KEY}
        yield {name: stack.enter_context(traffic.running(*how, variables)) for name, how in commands.items()}


def _client(server: Server) -> httpx.Client:
    return httpx.Client(
        base_url=server.url, headers={"Authorization": f"Bearer {traffic.KEY}"}, trust_env=False
    )


def send(server: Server, requests: list[Request]) -> None:
    with _client(server) as client:
        for path, body in requests:
            client.request("GET" if body is None else "POST", path, json=body).raise_for_status()


@contextmanager
def live_changes(server: Server, requests: Requests) -> Iterator[None]:
    def keep_sending() -> None:
        with _client(server) as client:
            while not stop.wait(-time.monotonic() % 0.1):
                client.post("/events", json=requests.events(10)[1]).raise_for_status()
                client.patch("/items", json=requests.stock_change()).raise_for_status()

    stop = Event()
    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(keep_sending)
        try:
            yield
        finally:
            stop.set()
        sending.result()


def prepare(kind: str, servers: dict[str, Server], requests: Requests, store: str) -> dict[str, Server]:
    """Returns the servers that take this kind of load."""
    services = {name: server for name, server in servers.items() if name != _BARE}
    if kind == "visitor":
        start = ["experiment", "start", "benchmark", "--option", "likeness=0.8", "--store", store]
        subprocess.run([sys.executable, "-m", "sagerec", *start], check=True, stdout=subprocess.DEVNULL)
        time.sleep(1)
        with _client(server := servers["sagerec"]) as client:
            arms = {client.get(f"/trending?visitor_id={n}").headers["X-Arm"]: n for n in range(50)}
        for visitor in arms.values():
            send(server, [(f"{path}&visitor_id={visitor}", None) for path in requests.hot_paths] * 2)
        return {"sagerec": server}
    for server in services.values():
        if kind in _REPEATING:
            send(server, [(path, None) for path in requests.hot_paths] * 2)
        elif kind == "person":
            send(server, [requests.events(20, user) for user in requests.users])
    return servers if kind == "hot" else services


def measure(
    server: Server, requests: list[Request], seconds: int, may_repeat: bool
) -> tuple[float, float, float]:
    """The rate, p99, and microseconds of CPU for a request, which is what a busy machine distorts least."""
    before = _cpu_seconds(server)
    speed = traffic.replay(server, requests, seconds, _CONNECTIONS, may_repeat)
    return speed.rate, speed.p99_ms, 1e6 * (_cpu_seconds(server) - before) / (speed.rate * seconds)


def _cpu_seconds(server: Server) -> float:
    parent = psutil.Process(server.pid)
    return sum(sum(process.cpu_times()[:2]) for process in (parent, *parent.children()))


def compare(servers: dict[str, Server], source: Requests, kind: str, seconds: int, rounds: int) -> None:
    runs = []
    for _ in range(rounds):
        requests = [getattr(source, kind)() for _ in range(seconds * _RATES_OUT_OF_REACH[kind])]
        runs.append([])
        for name, server in servers.items():
            with live_changes(server, source) if (name, kind) == ("sagerec", "busy") else nullcontext():
                runs[-1].append(measure(server, requests, seconds, kind in _REPEATING))
    medians = [[median(figure) for figure in zip(*own, strict=True)] for own in zip(*runs, strict=True)]
    for name, (rate, p99, cpu) in zip(servers, medians, strict=True):
        figures = f"{rate:,.0f} | {p99:.1f} | {cpu:.0f} | {medians[0][0] / rate:.2f}"
        print(f"| {kind} | {name} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=_RATES_OUT_OF_REACH, default=list(_RATES_OUT_OF_REACH))
    options = parser.parse_args()
    recommender = stores.at(options.store).open()
    requests, models = Requests(recommender), recommender.manifest.models.values()
    print(f"{recommender.catalogue.size:,} items; {', '.join(model.name for model in models)}\n")
    print("| Request | Server | Requests/s | p99, ms | CPU, µs | sagerec's rate over this |")
    print("|---" * 6 + "|")
    with TemporaryDirectory() as folder:
        store = shutil.copytree(options.store, f"{folder}/store")
        with running(store) as servers:
            for kind in options.kinds:
                compare(
                    prepare(kind, servers, requests, store), requests, kind, options.seconds, options.rounds
                )


if __name__ == "__main__":
    main()
