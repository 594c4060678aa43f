"""Similar items, for users that training never saw: our recipes, their parts, and the peers.

python -m benchmarks.quality DATA [--paper] [--ablate] [--seed N]

DATA is anything that `sagerec train` reads, or a folder with sequences.txt and attributes.json.
Needs `pip install implicit`.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.people import Protocol, read_lines
from sagerec_index.query.context import Past, Subject
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.manifest import POPULARITY_MODEL
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.version.arrays import Array, largest
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.read import read
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.data.splits import head_degree
from sagerec_training.evaluation.evaluator import MAIN, Answered, K, evaluation_of
from sagerec_training.evaluation.visits import Case
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings

Lister = Callable[[int], Array]
"""From an item's row to those of its list."""

ALONE = {"ranker": False, "likeness": 0}
ABLATIONS: dict[str, dict[str, Any]] = {
    "attention": {"heads": 2},
    "no convolution": {"layers": 0},
    "uniform walks": {"walk": "uniform"},
    "no direction": {"backward_weight": 1},
    "no hidden fold": {"folds": 1},
    "no id dropout": {"id_dropout": 0},
    "no cold loss": {"cold_weight": 0},
    "no count evidence": {"count_evidence": False},
}
COLUMNS = ("hit_rate", "ndcg", "tail", "cold", "genre_overlap", "coverage")
HELD_OUT_SHARE, MAX_HELD_OUT, WITHHELD_SHARE, MAX_PAIRS = 0.25, 3000, 0.05, 20_000


def load(path: Path) -> Dataset:
    """Every rating counts as an interaction, as it does in the literature."""
    if not (path / "sequences.txt").exists():
        return read(path, settings=DataSettings(min_rating=0))[0]
    lines = read_lines(path / "sequences.txt")
    return replace(Protocol.of(path, with_genres=True), train=lines).dataset()


def held_out(data: Dataset, seed: int) -> tuple[Dataset, list[tuple[Case, list[str]]]]:
    """What training sees, and the other users' pairs of an item and the next, each with its groups."""
    rng, events, items = np.random.default_rng(seed), data.events, data.histories.items
    is_held = rng.random(len(events)) < min(HELD_OUT_SHARE, MAX_HELD_OUT / len(events))
    is_withheld = rng.random(len(data.item_ids)) < WITHHELD_SHARE
    train = replace(data, events=events.where(~is_held[events.owners] & ~is_withheld[events.values["item"]]))
    degrees, users, rows = train.histories.degrees, items.owners, items.values
    places = np.flatnonzero(is_held[users[1:]] & (users[1:] == users[:-1]) & (degrees[rows[1:]] > 0))
    places = places[np.argsort(rng.random(len(places)) * items.lengths[users[places]])[:MAX_PAIRS]]
    asked, tail_below = [], head_degree(degrees)
    for place in places.tolist():
        case = Case(
            "similar", users[place], 0, Subject(int(rows[place])), Past(), rows[place + 1 : place + 2]
        )
        degree = degrees[rows[place]]
        asked.append((case, ["cold"] if not degree else [MAIN, "tail"] if degree < tail_below else [MAIN]))
    return train, asked


def trained(data: Dataset, **settings: Any) -> Recommender:
    with TemporaryDirectory() as folder:
        return pipeline.build(data, TrainSettings.model_validate(settings), Path(folder)).open()


def served(recommender: Recommender, **options: Any) -> Lister:
    ids = recommender.version.catalogue.ids
    return lambda row: np.array(recommender.rank(SimilarQuery(item_id=ids[row], **options)).rows)


def peers(train: Dataset) -> Iterator[tuple[str, Lister]]:
    items, shape = train.histories.items, (len(train.user_ids), len(train.item_ids))
    matrix = sparse.csr_matrix((np.ones(len(items.values)), items.values, items.offsets), shape)
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):  # of its own conversions
        als = AlternatingLeastSquares(factors=64, regularization=10, alpha=2, random_state=0)
        knn = BM25Recommender(K=200)
        for model in (als, knn):
            model.fit(matrix, show_progress=False)

    def others(row: int, scores: Array) -> Array:
        best = largest(scores, K + 1)
        return best[best != row][:K]

    yield "`implicit` ALS", lambda row: others(row, als.item_factors @ als.item_factors[row])
    yield "`implicit` kNN", lambda row: others(row, knn.similarity[row].toarray()[0])


def variants(train: Dataset, options: argparse.Namespace) -> Iterator[tuple[str, Lister]]:
    chosen = {name: {"items": items} for name, items in ABLATIONS.items() if options.ablate}
    if options.paper:
        chosen["PinSage's own recipe"] = {"model": "pinsage", "recipe": "paper"}
    for name, settings in chosen.items():
        yield name, served(trained(train, seed=options.seed, ranker=False, **settings), **ALONE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--paper", action="store_true", help="also train with PinSage's own recipe")
    parser.add_argument("--ablate", action="store_true", help="also change each part of the recipe")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    train, asked = held_out(load(options.data), options.seed)
    default = trained(train, seed=options.seed)
    baselines = {
        "pair counts": "pairs",
        "item kNN": "knn",
        "EASE": "ease",
        POPULARITY_MODEL: POPULARITY_MODEL,
    }
    methods = {
        "defaults": served(default),
        "likeness 0": served(default, likeness=0),
        "likeness 0, without the ranker": served(default, **ALONE),
        **dict(variants(train, options)),
        **{name: served(default, model=model, likeness=0) for name, model in baselines.items()},
        **dict(peers(train)),
    }
    listers = {name: cache(lister) for name, lister in methods.items()}
    answered = [
        Answered(case, {name: lister(case.subject.seed) for name, lister in listers.items()}, groups)
        for case, groups in asked
    ]
    evaluation = evaluation_of(answered, "held-out users", genres=default.version.catalogue.genres)
    print("| Method |", " | ".join(COLUMNS), "| ± of hit_rate |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for name, figures in evaluation.methods.items():
        cells = [f"{figures[column].value:.3f}" if column in figures else "" for column in COLUMNS]
        print(
            f"| {name} |",
            " | ".join(cells),
            f"| {(figures['hit_rate'].high - figures['hit_rate'].low) / 2:.3f} |",
        )


if __name__ == "__main__":
    main()
