"""Recall, speed and memory on a made-up catalogue, and Chroma's server on the same vectors.

python -m benchmarks.large_catalogue [--items 1000000] [--store DIR] [--chroma PROGRAM] [--only PART ...]

Needs Linux, wrk and two cores. Chroma goes into an environment of its own:
python -m venv /tmp/chroma && /tmp/chroma/bin/pip install chromadb, then --chroma /tmp/chroma/bin/chroma.
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from benchmarks import chroma, synthetic_catalogue, traffic
from sagerec_index.ann.exact import nearest
from sagerec_index.query.context import Past, Subject
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import DEFAULT_LIKENESS, ContextQuery, SimilarQuery
from sagerec_index.scorers.vector import VectorScores
from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store
from sagerec_index.version.arrays import Array

Options = dict[str, Any]

# A context query with no mask is the plain query, and a filter then leaves it far from the eligible items.
FILTERS: dict[str, Options] = {
    "none": {},
    "none, likeness 0": {"likeness": 0},
    "none, likeness 1": {"likeness": 1},
    "steered, not strict": {"genre_mask": ["Tight 5"], "strict": False},
    **{
        f"{kind} {percent}%, {aim}": {option: [f"{kind} {percent}"]}
        for kind in ("Tight", "Loose")
        for percent in (30, 10, 3, 1, 0.05)
        for aim, option in (("steered", "genre_mask"), ("plain", "genre"))
    },
    "any of three genres": {"genre_mask": ["Tight 10", "Loose 5", "Tight 0.5"]},
    "all of two genres": {"genre_mask": ["Tight 30", "Loose 15"], "match": "all"},
    "not Tight 30%": {"not_genre": ["Tight 30"]},
    "one year": {"year_from": 2000, "year_to": 2000},
    "before 1980": {"year_to": 1979},
    "since 2015, Loose 30%": {"year_from": 2015, "genre_mask": ["Loose 30"]},
}
LOADED = (
    "none",
    "Tight 30%, steered",
    "Loose 10%, steered",
    "Loose 10%, plain",
    "Tight 1%, steered",
    "before 1980",
)
COMPARED = {"none": None, "Loose 10%, plain": "Loose 10", "Tight 1%, plain": "Tight 1"}
_K = 10
_QUERIES = 300
_MOST_REQUESTS_A_SECOND = 10_000


def store_at(folder: Path) -> Store:
    return Store(StoreSettings(store=str(folder)))


def publish(folder: Path, size: int) -> str:
    started, store = time.monotonic(), store_at(folder)
    with store.lock(), store.staging() as staging:
        store.publish(staging, synthetic_catalogue.draft(staging, size).contents)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"made and published {size:,} items in {time.monotonic() - started:.0f} s and {peak:.1f} GiB"


def ensure_store(folder: Path, size: int) -> int:
    """Returns the size of its catalogue."""
    if not store_at(folder).versions():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(publish, folder, size).result())
    return store_at(folder).open().catalogue.size


def query_vectors(recommender: Recommender, queries: Sequence[SimilarQuery]) -> Array:
    """[queries, columns]: what the item model searches for."""
    scorer, vectors = recommender.scorers[recommender.version.graph_models["items"].name], []
    for query in queries:
        seed = recommender.catalogue.require(query.item_id)
        search = recommender.search_for(
            query, Subject(seed), Past(), recommender.items.select(query, seed), False
        )
        scores = scorer.scores(search.context)
        assert isinstance(scores, VectorScores)
        vectors.append(scores.vector)
    return np.stack(vectors)


def recall_of(recommender: Recommender, queries: Sequence[SimilarQuery], true_nearest: Array) -> float:
    """The recommender rescores the true nearest and its own answer together, to get the right list."""
    shares = []
    for query, true in zip(queries, true_nearest.tolist(), strict=True):
        served = recommender.rank(query).rows
        among = tuple(map(recommender.catalogue.id, {*served, *true}))
        shares.append(
            np.isin(recommender.rank(query.model_copy(update={"among": among})).rows, served).mean()
        )
    return float(np.mean(shares))


class Exact:
    """Seeded queries under one filter, with their answers from a scan of every eligible vector."""

    def __init__(self, recommender: Recommender, options: Options) -> None:
        self._recommender = recommender
        ids = np.random.default_rng(1).integers(recommender.catalogue.size, size=_QUERIES).tolist()
        self.queries = [
            ContextQuery.model_validate({"item_id": id, "genre_mask": []} | options) for id in ids
        ]
        self.vectors = query_vectors(recommender, self.queries)
        self.eligible = np.flatnonzero(recommender.items.select(self.queries[0], None).eligible.mask)
        vectors, count = recommender.version.graph_models["items"].vectors, min(_K + 1, len(self.eligible))
        _, self.nearest = nearest(vectors, self.eligible, self.vectors, count)

    def recall(self) -> float:
        return recall_of(self._recommender, self.queries, self.nearest)


def report_recall(folder: Path) -> None:
    recommender = store_at(folder).open()
    index = recommender.version.graph_models["items"].described.index
    print("index:", {name: value for name, value in index.items() if name != "trials"})
    print(f"{'filter':24}{'eligible':>10}{'recall@10':>11}{'CPU ms':>8}")
    for name, options in FILTERS.items():
        exact = Exact(recommender, options)
        started = time.thread_time()
        for query in exact.queries:  # before their lists are remembered
            recommender.answer_json(query)
        milliseconds, recall = 1000 * (time.thread_time() - started) / _QUERIES, exact.recall()
        print(f"{name:24}{len(exact.eligible):10,}{recall:11.3f}{milliseconds:8.2f}", flush=True)


def serve_command(folder: Path, workers: int = 1) -> list[object]:
    return [sys.executable, "-m", "sagerec", "serve", "--store", folder, "--workers", workers]


def fresh_requests(size: int, options: Options, seconds: int) -> Iterator[traffic.Request]:
    """Each is about a random item, at a likeness that differs just enough that nothing remembered helps."""
    rng, count = np.random.default_rng(), _MOST_REQUESTS_A_SECOND * seconds
    likenesses = np.abs(options.get("likeness", DEFAULT_LIKENESS) - 1e-6 * rng.random(count)).tolist()
    for id, likeness in zip(rng.integers(size, size=count).tolist(), likenesses, strict=True):
        yield "/context-query", {"item_id": id, "genre_mask": []} | options | {"likeness": likeness}


def speed_of(server: traffic.Server, size: int, options: Options, seconds: int) -> traffic.Speed:
    traffic.replay(server, fresh_requests(size, options, 1), 1)  # maps the pages in
    return traffic.replay(server, fresh_requests(size, options, seconds), seconds)


def report_speed(folder: Path, size: int, seconds: int) -> None:
    with traffic.running(serve_command(folder), "/readyz") as server:
        print(f"ready after {server.start_seconds:.2f} s\n{'filter':24}{'requests/s':>12}{'p99 ms':>8}")
        for name in LOADED:
            speed = speed_of(server, size, FILTERS[name], seconds)
            print(f"{name:24}{speed.rate:12,.0f}{speed.p99_ms:8.1f}", flush=True)


def report_memory(folder: Path, size: int, seconds: int) -> None:
    with traffic.running(serve_command(folder, workers=2), "/readyz", one_core=False) as server:
        for name in LOADED:
            traffic.replay(server, fresh_requests(size, FILTERS[name], seconds), seconds, connections=32)
        children = [child.memory_full_info() for child in psutil.Process(server.pid).children()]
        for memory in sorted(children, key=lambda memory: memory.rss)[-2:]:
            mapped, own = memory.shared >> 20, (memory.rss - memory.shared) >> 20
            print(f"worker: {mapped:,} MiB mapped, {own:,} MiB of its own, PSS {memory.pss >> 20:,} MiB")


def report_chroma(program: Path, folder: Path, size: int, seconds: int) -> None:
    recommender = store_at(folder).open()
    exacts = {name: Exact(recommender, FILTERS[name]) for name in COMPARED}
    print(f"{f'{size:,} items':32}{'recall@10':>11}{'requests/s':>12}{'p99 ms':>8}")

    def show(label: str, recall: float, speed: traffic.Speed) -> None:
        print(f"{label:32}{recall:11.3f}{speed.rate:12,.0f}{speed.p99_ms:8.1f}", flush=True)

    with traffic.running(serve_command(folder), "/readyz") as server:
        for name, exact in exacts.items():
            show(f"sagerec, {name}", exact.recall(), speed_of(server, size, FILTERS[name], seconds))
    with chroma.serving(program, recommender.version) as peer:
        for name, exact in exacts.items():
            requests = [peer.request(vector, COMPARED[name], _K) for vector in exact.vectors]
            found = [
                np.isin(rows[:_K], peer.rows(r)) for rows, r in zip(exact.nearest, requests, strict=True)
            ]
            repeated = requests * (_MOST_REQUESTS_A_SECOND * seconds // _QUERIES)  # Chroma caches no answers
            show(f"Chroma, {name}", float(np.mean(found)), traffic.replay(peer.server, repeated, seconds))


def main() -> None:
    parts = ("recall", "speed", "memory", "chroma")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--store", type=Path, help="keeps the store here, and reuses one that it finds")
    parser.add_argument("--seconds", type=int, default=5, help="of load for each figure")
    parser.add_argument("--chroma", type=Path, metavar="PROGRAM")
    parser.add_argument("--chroma-items", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if set(options.only) != {"chroma"}:
            size = ensure_store(folder := options.store or Path(scratch, "large"), options.items)
        if "recall" in options.only:
            report_recall(folder)
        if "speed" in options.only:
            report_speed(folder, size, options.seconds)
        if "memory" in options.only:
            report_memory(folder, size, options.seconds)
        if "chroma" in options.only and options.chroma:
            size = ensure_store(folder := Path(scratch, "compared"), options.chroma_items)
            report_chroma(options.chroma, folder, size, options.seconds)


if __name__ == "__main__":
    main()
