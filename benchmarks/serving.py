"""Requests per second and p99 on one core, beside a conventional service and a bare ASGI app.

python -m benchmarks.serving STORE [--seconds 3] [--rounds 3] [--kinds hot fresh context history]

  hot      /similar for one of the 10,000 most taken items, each asked before
  fresh    the same with one item excluded, which hardly ever repeats
  context  /context-query with one genre and one item excluded
  history  /recommend for 20 items. The conventional service averages their vectors, whatever the store holds

The servers take turns on the first core, while wrk, with 32 connections, and Redis use the last. Each
figure is the median of the rounds. Needs wrk, redis-server and taskset.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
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
_RATES_OUT_OF_REACH = {"hot": 100_000, "fresh": 20_000, "context": 20_000, "history": 10_000}


class Requests:
    def __init__(self, recommender: Recommender) -> None:
        self._ids = [item.id for item in recommender.search("", _HOT_ITEMS)]
        self._genres = recommender.genres
        self._random = Random(0)
        self.hot_paths = [f"/similar/{quote(id, safe='')}?k=10" for id in self._ids]

    def hot(self) -> Request:
        return self._random.choice(self.hot_paths), None

    def fresh(self) -> Request:
        return f"{self.hot()[0]}&exclude={quote(self._random.choice(self._ids), safe='')}", None

    def context(self) -> Request:
        id, other = self._random.choices(self._ids, k=2)
        mask = [self._random.choice(self._genres)]
        return "/context-query", {"movie_id": id, "genre_mask": mask, "exclude": [other]}

    def history(self) -> Request:
        return "/recommend", {"history": self._random.choices(self._ids, k=20)}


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
        variables = {"SAGEREC_STORE": store, "SAGEREC_REDIS_URL": redis.url}
        yield {name: stack.enter_context(traffic.running(*how, variables)) for name, how in commands.items()}


def warm(server: Server, paths: list[str]) -> None:
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        for path in paths:
            client.get(path).raise_for_status()


def measure(server: Server, requests: list[Request], seconds: int) -> tuple[float, float, float]:
    """The rate, p99, and microseconds of CPU for a request, which is what a busy machine distorts least."""
    before = _cpu_seconds(server)
    speed = traffic.replay(server, requests, seconds, _CONNECTIONS)
    return speed.rate, speed.p99_ms, 1e6 * (_cpu_seconds(server) - before) / (speed.rate * seconds)


def _cpu_seconds(server: Server) -> float:
    parent = psutil.Process(server.pid)
    return sum(sum(process.cpu_times()[:2]) for process in (parent, *parent.children()))


def compare(servers: dict[str, Server], kind: Callable[[], Request], seconds: int, rounds: int) -> None:
    runs = []
    for _ in range(rounds):
        requests = [kind() for _ in range(seconds * _RATES_OUT_OF_REACH[kind.__name__])]
        runs.append([measure(server, requests, seconds) for server in servers.values()])
    medians = [[median(figure) for figure in zip(*own, strict=True)] for own in zip(*runs, strict=True)]
    for name, (rate, p99, cpu) in zip(servers, medians, strict=True):
        figures = f"{rate:,.0f} | {p99:.1f} | {cpu:.0f} | {medians[0][0] / rate:.2f}"
        print(f"| {kind.__name__} | {name} | {figures} |", flush=True)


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
    with running(options.store) as servers:
        services = {name: server for name, server in servers.items() if name != _BARE}
        for kind in options.kinds:
            if kind == "hot":
                for server in services.values():
                    warm(server, requests.hot_paths)
            rivals = servers if kind == "hot" else services
            compare(rivals, getattr(requests, kind), options.seconds, options.rounds)


if __name__ == "__main__":
    main()
