"""What changes to the catalogue cost, and filters that are new in each request, on a made-up catalogue.

python -m benchmarks.live_catalogue [--items 1000000] [--store DIR] [--only PART ...]

Needs Linux, wrk and two cores. The service has one of them, for the queries and the changes together.
`--store` can be that of benchmarks.large_catalogue, and gets no edits.
"""

import argparse
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from statistics import mean, median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import orjson
import psutil

from benchmarks import traffic
from benchmarks.large_catalogue import (
    ensure_store,
    fresh_requests,
    query_vectors,
    recall_of,
    serve_command,
    speed_of,
    store_at,
)
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import MAX_CHANGED_ITEMS
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.version.arrays import Array, largest

SHARES = (0.5, 0.05, 0.001)
_STORED_CHANGES = 100_000
_SINGLE_CHANGES = 300
_RECALL_QUERIES, _QUERIES_AT_ONCE = 200, 25
_KEY = token_hex(16)


@contextmanager
def copy_of(store: Path) -> Iterator[Path]:
    with TemporaryDirectory(dir=store.parent) as scratch:
        yield shutil.copytree(store, Path(scratch, "store"), copy_function=os.link)


@contextmanager
def serving(store: Path) -> Iterator[tuple[traffic.Server, httpx.Client]]:
    with (
        traffic.running(serve_command(store), "/readyz", {"SAGEREC_ADMIN_KEY": _KEY}) as server,
        httpx.Client(
            base_url=server.url, headers={"Authorization": f"Bearer {_KEY}"}, trust_env=False
        ) as client,
    ):
        yield server, client


def feed_of(ids: Sequence[int], size: int = MAX_CHANGED_ITEMS) -> list[bytes]:
    """Bodies for PATCH /items that give each of these items a new price and stock level."""
    rng = np.random.default_rng()
    prices, stocks = (
        rng.lognormal(3, 1, len(ids)).round(2).tolist(),
        (rng.geometric(0.1, len(ids)) - 1).tolist(),
    )
    changes = [
        {"id": str(id), "available": stock > 0, "attributes": {"price": price, "stock": stock}}
        for id, price, stock in zip(ids, prices, stocks, strict=True)
    ]
    return [orjson.dumps({"items": changes[start : start + size]}) for start in range(0, len(ids), size)]


def send(client: httpx.Client, bodies: Sequence[bytes]) -> list[float]:
    """One after the other. Returns the seconds that each took."""
    seconds = []
    for body in bodies:
        started = time.perf_counter()
        receipt = client.patch("/items", content=body, timeout=60).raise_for_status().json()
        seconds.append(time.perf_counter() - started)
        if receipt["unknown"]:
            raise SystemExit(f"unknown ids: {receipt['unknown'][:5]}")
    return seconds


def report_changes(store: Path, size: int, seconds: int) -> None:
    rng = np.random.default_rng(0)
    print(f"{'stored changes':>14}{'PATCH ms':>10}{'queries/s':>11}{'with a filter':>15}")
    with copy_of(store) as copy, serving(copy) as (server, client):
        for stored in (0, min(_STORED_CHANGES, size)):
            send(client, feed_of(rng.choice(size, stored, replace=False).tolist()))
            rates = [
                speed_of(server, size, options, seconds).rate for options in ({}, {"filter": "price < 20"})
            ]
            single = median(send(client, feed_of(rng.integers(size, size=_SINGLE_CHANGES).tolist(), 1)))
            print(f"{stored:14,}{1000 * single:10.2f}{rates[0]:11,.0f}{rates[1]:15,.0f}", flush=True)


def report_feed(store: Path, size: int, seconds: int) -> None:
    bodies = feed_of(range(size))
    with copy_of(store) as copy:
        with serving(copy) as (server, client), ThreadPoolExecutor(1) as pool:
            before, during = speed_of(server, size, {}, seconds), []
            feed = pool.submit(send, client, bodies)
            while not feed.done():
                during.append(traffic.replay(server, fresh_requests(size, {}, seconds), seconds))
            during = during[:-1] or during  # the feed ended within the last
            print(f"a feed for {size:,} items took {sum(feed.result()):.0f} s")
            print(
                f"queries/s: {before.rate:,.0f} before, {mean(speed.rate for speed in during):,.0f} meanwhile"
            )
            print(
                f"p99 ms: {before.p99_ms:.0f} before, at most {max(s.p99_ms for s in during):.0f} meanwhile"
            )
        with serving(copy) as (server, _):
            process = psutil.Process(server.pid)
            memories = [each.memory_info() for each in (process, *process.children())]
            own = max(memory.rss - memory.shared for memory in memories) >> 20
            print(f"a new worker is ready after {server.start_seconds:.1f} s, with {own:,} MiB of its own")


class PriceLimits:
    """Filters of the form `price <= X and stock > 0`, with a new X each time."""

    def __init__(self, recommender: Recommender) -> None:
        columns = recommender.version.catalogue.attributes
        self.prices = np.where(columns["stock"].values > 0, columns["price"].values, np.inf)
        self._ascending, self._rng = np.sort(self.prices), np.random.default_rng(0)

    def admitting(self, share: float, count: int) -> Array:
        """[count]: each admits between 0.95 and 1.05 times that share of the items."""
        places = len(self.prices) * share * self._rng.uniform(0.95, 1.05, count)
        limits: Array = self._ascending[places.astype(int)] + 0.01 * self._rng.random(count)
        return limits

    @staticmethod
    def filter(limit: float) -> str:
        return f"price <= {limit} and stock > 0"


def filtered_recall(recommender: Recommender, limits: PriceLimits, share: float) -> float:
    ids = np.random.default_rng(1).integers(recommender.catalogue.size, size=_RECALL_QUERIES).tolist()
    bounds = limits.admitting(share, len(ids)).tolist()
    queries = [SimilarQuery(item_id=id, filter=limits.filter(x)) for id, x in zip(ids, bounds, strict=True)]
    vectors, true = recommender.version.graph_models["items"].vectors, []
    for start in range(0, len(ids), _QUERIES_AT_ONCE):
        part = slice(start, start + _QUERIES_AT_ONCE)
        for scores, bound in zip(
            query_vectors(recommender, queries[part]) @ vectors.T, bounds[part], strict=True
        ):
            true.append(largest(np.where(limits.prices <= bound, scores, -np.inf), queries[0].k + 1))
    return recall_of(recommender, queries, np.array(true))


def report_filters(store: Path, size: int, seconds: int) -> None:
    recommender = store_at(store).open()
    limits = PriceLimits(recommender)
    recalls = {share: filtered_recall(recommender, limits, share) for share in SHARES}
    print(f"{'admitted':>8}{'recall@10':>11}{'queries/s':>11}{'of unfiltered':>15}")
    with serving(store) as (server, _):
        unfiltered = speed_of(server, size, {}, seconds).rate
        print(f"{'all':>8}{'':11}{unfiltered:11,.0f}")
        for share, recall in recalls.items():
            requests = list(fresh_requests(size, {}, seconds))
            for (_, body), limit in zip(
                requests, limits.admitting(share, len(requests)).tolist(), strict=True
            ):
                assert isinstance(body, dict)
                body["filter"] = limits.filter(limit)
            rate = traffic.replay(server, requests, seconds).rate
            print(f"{share:8.1%}{recall:11.3f}{rate:11,.0f}{rate / unfiltered:15.2f}", flush=True)


def main() -> None:
    reports = {"changes": report_changes, "filters": report_filters, "feed": report_feed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--store", type=Path, help="keeps the store here, and reuses one that it finds")
    parser.add_argument("--seconds", type=int, default=5, help="of load for each figure")
    parser.add_argument("--only", nargs="+", choices=reports, default=list(reports))
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        size = ensure_store(store := options.store or Path(scratch, "large"), options.items)
        for part in options.only:
            reports[part](store, size, options.seconds)


if __name__ == "__main__":
    main()
