"""Item-to-item quality on one split: our recipes, their parts, and the peers.

python -m benchmarks.quality DATA [--ablate] [--only NAME ...] [--seed N]

DATA is anything that `sagerec train` reads, or a folder with sequences.txt and attributes.json.
Needs `pip install implicit`.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from sagerec_training.evaluation.baselines import Baselines, Scorer
from sagerec_training.evaluation.holdout import hold_out_users
from sagerec_training.evaluation.items import Exam, Lister, served
from sagerec_training.evaluation.split import Split
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.people import Protocol, read_lines
from sagerec_index.query.context import QueryContext
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import DEFAULT_LIKENESS
from sagerec_index.version.arrays import Array
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.histories import Histories
from sagerec_training.data.reading.read import read
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings

RECIPES: dict[str, dict[str, Any]] = {
    "PinSAGE alone": {"model": "pinsage"},
    "the paper's recipe": {"model": "pinsage", "recipe": "paper"},
}
# Each starts from every part, attention included.
ABLATIONS: dict[str, dict[str, Any]] = {
    "everything": {},
    "no convolution": {"layers": 0},
    "two convolutions": {"layers": 2},
    "no attention": {"heads": 0},
    "uniform walks": {"walk": "uniform"},
    "no direction": {"backward_weight": 1},
    "no hidden fold": {"folds": 1},
    "no id dropout": {"id_dropout": 0},
    "no cold loss": {"cold_weight": 0},
    "no query mask": {"context_weight": 0},
    "no count evidence": {"count_evidence": False},
}
COLUMNS = ("hit_rate", "ndcg", "tail", "cold", "context", "genre_overlap", "coverage")


def load(path: Path) -> Dataset:
    """Every rating counts as an interaction, as it does in the literature."""
    if not (path / "sequences.txt").exists():
        return read(path, settings=DataSettings(min_rating=0))[0]
    lines = read_lines(path / "sequences.txt")
    data = Protocol(lines, lines, {}, 10).dataset()
    attributes = json.loads((path / "attributes.json").read_text())
    genres = [[str(number) for number in attributes.get(id, [])] for id in data.item_ids]
    return replace(data, items=replace(data.items, genres=genres))


def trained(data: Dataset, split: Split, **settings: Any) -> Recommender:
    chosen = TrainSettings.model_validate(settings)
    with TemporaryDirectory() as folder, pipeline.start(data, chosen, Path(folder), (split, None)) as run:
        return run.serve(run.worker.result())


def with_likeness(scorer: Scorer, recommender: Recommender) -> Scorer:
    """The log of a count, plus the content and series terms that our default adds to its logits."""
    space = recommender.version.spaces["items"]
    content = np.ascontiguousarray(space.vectors[:, space.model_width :])

    def score(item: int) -> Array:
        taste = QueryContext.of_item(item)
        plain, alike = (recommender.intent(taste, {}, likeness) for likeness in (0, DEFAULT_LIKENESS))
        scores: Array = np.log(scorer(item) + 0.01) + content @ alike.vector[space.model_width :]
        for row, bonus in alike.bonuses.items():
            scores[row] += bonus - plain.bonuses.get(row, 0)
        return scores

    return score


def peers(train: Histories) -> Iterator[tuple[str, Scorer]]:
    items = train.items
    shape = train.user_count, train.item_count
    matrix = sparse.csr_matrix((np.ones(len(items.values)), items.values, items.offsets), shape)
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(factors=64, regularization=10, alpha=2, random_state=0)
        als.fit(matrix, show_progress=False)
    unit = als.item_factors / als.item_norms[:, None]
    yield "implicit ALS, cosine", lambda item: unit @ unit[item]
    yield "implicit ALS, product", lambda item: als.item_factors @ als.item_factors[item]
    for name, model in (("cosine", CosineRecommender(K=200)), ("BM25", BM25Recommender(K=200))):
        with warnings.catch_warnings(action="ignore"):  # of its own conversions
            model.fit(matrix, show_progress=False)
        yield f"implicit kNN, {name}", lambda item, nearest=model.similarity: nearest[item].toarray()[0]


def methods(data: Dataset, split: Split, options: argparse.Namespace) -> Iterator[tuple[str, Exam, Lister]]:
    default = trained(data, split, seed=options.seed)
    exam = Exam(default.version.catalogue, split, max_pairs=40_000)
    yield "defaults", exam, served(default, DEFAULT_LIKENESS)
    yield "defaults, likeness 0", exam, served(default, 0)
    if not options.only:
        baselines = Baselines(split.train).all()
        baselines["window counts with likeness"] = with_likeness(baselines["window counts"], default)
        for name, scorer in (*baselines.items(), *peers(split.train)):
            yield name, exam, exam.lister(scorer)
    variants = RECIPES | {
        name: {"items": {"heads": 2} | items} for name, items in ABLATIONS.items() if options.ablate
    }
    for name, settings in variants.items():
        if not options.only or name in options.only:
            yield f"{name}, likeness 0", exam, served(trained(data, split, seed=options.seed, **settings), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablate", action="store_true", help="also train without each part of the recipe")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these recipes and ablations")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data = load(options.data)
    split = hold_out_users(data, options.seed, test_share=0.25)
    if split is None:
        parser.error("the data is too small to spare a holdout")
    print("| Method |", " | ".join(COLUMNS), "| ± of hit_rate |\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for name, exam, lister in methods(data, split, options):
        marks, _ = exam.mark(lister)
        cells = [f"{marks[column].value:.3f}" if column in marks else "" for column in COLUMNS]
        margin = (marks["hit_rate"].high - marks["hit_rate"].low) / 2
        print(f"| {name} |", " | ".join(cells), f"| {margin:.3f} |", flush=True)


if __name__ == "__main__":
    main()
