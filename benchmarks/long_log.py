"""The time to start, a worker's memory and the time of a query, with a short event log and a long one.

python -m benchmarks.long_log [--events 10000 10000000] [--postgres]

No training has seen any of the events, which is the hardest case. Each person has ten of them, spread over
the whole log. A query asks for a person whom the worker hasn't looked up yet. Figures are medians, and the
memory is the worker's peak. Ends with status 1 if one of them is twice as high with the long log.
"""

import argparse
import sys
import time
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil

from benchmarks import traffic
from sagerec_index.live.events.rows import key_of, now
from sagerec_index.live.events.tables import TOPIC, events
from sagerec_index.store.store import Store
from tests import planted, stores
from tests.servers import Postgres
from tests.service.processes import ADMIN, ADMIN_KEY, ids

_ITEMS = 5000
_EVENTS_OF_A_PERSON = 10
_BATCH = 50_000
_SPAN = 30 * 86_400 * 10**6
_STARTS, _QUERIES = 3, 300


def fill(store: Store, size: int) -> None:
    """The indexes are built afterwards, which is several times quicker."""
    with store.database.writing(TOPIC) as transaction:
        for index in events.indexes:
            index.drop(transaction.connection, checkfirst=True)
    _append(store, size)
    with store.database.writing(TOPIC, seconds=600) as transaction:
        for index in events.indexes:
            index.create(transaction.connection)
    store.database.scrub()


def _append(store: Store, size: int) -> None:
    rng, first = np.random.default_rng(0), now() - _SPAN
    users = cycle([(id := f"visitor-{n}", key_of(id)) for n in range(size // _EVENTS_OF_A_PERSON)])
    for start in range(0, size, _BATCH):
        numbers = range(start, min(size, start + _BATCH))
        items = (_ITEMS * rng.random(len(numbers)) ** 3).astype(int).tolist()
        rows = [
            (user, str(item), first + n * _SPAN // size, None, None, None, None, key, None)
            for n, item, (user, key) in zip(numbers, items, users, strict=False)
        ]
        store.events.append([rows], seconds=600)


def measure(store: Store, size: int, seed: int) -> tuple[float, float, float]:
    """Seconds to start, MiB, and milliseconds for a query."""
    location, url, _ = stores.arguments(store)
    variables = {"SAGEREC_STORE": location, "SAGEREC_DATABASE_URL": url, "SAGEREC_ADMIN_KEY": ADMIN_KEY}
    with (
        traffic.running([sys.executable, "-m", "sagerec", "serve"], "/readyz", variables) as server,
        httpx.Client(base_url=server.url, headers=ADMIN, trust_env=False) as client,
    ):
        seconds, people = [], size // _EVENTS_OF_A_PERSON
        for person in Random(seed).sample(range(people), min(people, _QUERIES)):
            started = time.perf_counter()
            ids(client.post("/recommend", json={"user_id": f"visitor-{person}"}))
            seconds.append(time.perf_counter() - started)
        if not ids(client.post("/recommend", json={"user_id": f"visitor-{person}", "seen": "only"})):
            sys.exit("the service doesn't know the log's people")
        parent = psutil.Process(server.pid)
        return (
            server.start_seconds,
            max(map(_peak_megabytes, [parent, *parent.children()])),
            1000 * median(seconds),
        )


def _peak_megabytes(process: psutil.Process) -> float:
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, nargs=2, default=[10_000, 10_000_000], metavar=("FEW", "MANY"))
    parser.add_argument("--postgres", action="store_true")
    options, results = parser.parse_args(), []
    print("| Events in the log | Start, s | Memory, MiB | Query, ms |\n|---|---|---|---|")
    with ExitStack() as stack:
        server_folder, *folders = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(3))
        postgres = stack.enter_context(Postgres(server_folder).running()) if options.postgres else None
        for folder, size in zip(folders, options.events, strict=True):
            store = stores.at(folder, database_url=postgres and postgres.new_database())
            stores.publish(store, planted.dataset(planted.catalogue(_ITEMS), planted.interactions(_ITEMS)))
            fill(store, size)
            results.append(np.median([measure(store, size, seed) for seed in range(_STARTS)], axis=0))
            print("| {:,} | {:.2f} | {:.0f} | {:.2f} |".format(size, *results[-1]), flush=True)
    if (results[1] > 2 * results[0]).any():
        sys.exit("a figure has more than doubled")


if __name__ == "__main__":
    main()
