"""NGCF, LightGCN and GCL4SR under their papers' protocols, beside the published figures.

python -m benchmarks.people FOLDER [--only RUN ...] [--ablate amazon-beauty] [--recipe paper] [--seed N]

FOLDER holds gowalla/train.txt, gowalla/test.txt, amazon-home/sequences.txt and amazon-beauty/sequences.txt.
Each line is a user, then that user's items. docs/people.md says where the files come from.
"""

import argparse
import resource
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import RecommendQuery
from sagerec_index.version.item_table import ItemTable
from sagerec_training.data.dataset import Dataset
from sagerec_training.evaluation import metrics
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings

Lists = dict[str, list[str]]


class Run(NamedTuple):
    data: str
    model: str
    published: str


RUNS = {
    "ngcf": Run("gowalla", "ngcf", "NGCF .1570 / .1327"),
    "lightgcn": Run("gowalla", "lightgcn", "LightGCN .1830 / .1554; ChebyCF .1941 / .1616"),
    "home": Run("amazon-home", "gcl4sr", "GCL4SR .0313 / .0190"),
    "beauty": Run("amazon-beauty", "gcl4sr", "SASRec .0921 / .0531; BSARec .1008 / .0611"),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "everything": {},
    "no contrastive loss": {"contrastive_weight": 0},
    "no MMD": {"alignment_weight": 0},
    "neither loss": {"contrastive_weight": 0, "alignment_weight": 0},
    "no graph": {"neighbours": 0},
}


@dataclass(frozen=True)
class Protocol:
    """For each user, what training sees, what the request holds, and the right answers."""

    train: Lists
    asked: Lists
    wanted: Lists
    k: int

    @classmethod
    def of(cls, folder: Path) -> "Protocol":
        if (folder / "train.txt").exists():
            return cls(read_lines(folder / "train.txt"), {}, read_lines(folder / "test.txt"), 20)
        lines = read_lines(folder / "sequences.txt").items()
        parts = slice(-2), slice(-1), slice(-1, None)
        train, asked, wanted = ({user: items[part] for user, items in lines} for part in parts)
        return cls(train, asked, wanted, 10)

    def dataset(self) -> Dataset:
        """Ids only. Rows follow hashes of the ids, so the files' numbering gives nothing away."""
        lists = [*self.train.values(), *self.asked.values(), *self.wanted.values()]
        places = {item: n for n, item in enumerate(dict.fromkeys(item for items in lists for item in items))}
        rows = np.array(
            [
                (user, places[item], step)
                for user, items in enumerate(self.train.values())
                for step, item in enumerate(items)
            ]
        )
        blank, none = [""] * len(places), [()] * len(places)
        return Dataset.of(
            list(self.train),
            list(places),
            ItemTable(blank, none, none, blank),
            users=rows[:, 0],
            taken=rows[:, 1],
            times=rows[:, 2] if self.asked else None,
        )

    def marks(self, recommender: Recommender) -> str:
        """With one right answer, recall is the hit rate."""
        marks = []
        for user, wanted in self.wanted.items():
            query = RecommendQuery(
                user_id=user, history=tuple(self.asked.get(user, ())), k=self.k, likeness=0
            )
            rows = {recommender.catalogue.require(item) for item in wanted}
            marks.append(metrics.ranking_metrics(recommender.rank(query).rows, rows, self.k))
        means = (metrics.mean_of(np.array([mark[name] for mark in marks])) for name in ("recall", "ndcg"))
        return " / ".join(f"{mean.value:.4f} ± {(mean.high - mean.low) / 2:.4f}" for mean in means)


def read_lines(file: Path) -> Lists:
    lines = (line.replace(",", " ").split() for line in file.read_text().splitlines())
    return {words[0]: words[1:] for words in lines if len(words) > 1}


def measure(folder: Path, model: str, **settings: Any) -> str:
    protocol = Protocol.of(folder)
    settings["history_model" if model == "gcl4sr" else "user_model"] = model
    # At likeness 0 the item model plays no part in these lists.
    chosen = TrainSettings.model_validate(settings | {"items": {"steps": 1, "layers": 0}})
    with TemporaryDirectory() as scratch:
        before = training_seconds()
        draft = pipeline.build(protocol.dataset(), chosen, Path(scratch), progress=True)
        return f"@{protocol.k}: {protocol.marks(draft.open())} | {training_seconds() - before:.0f}"


def training_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--ablate", choices=["amazon-beauty", "amazon-home"])
    parser.add_argument("--recipe", choices=["default", "paper"], default="default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    shared = {"recipe": options.recipe, "seed": options.seed}
    print("| Data | Model | Recall / NDCG | Training, CPU s | Published |\n|---|---|---|---|---|")
    if options.ablate:
        for name, changes in ABLATIONS.items():
            measured = measure(options.folder / options.ablate, "gcl4sr", histories=changes, **shared)
            print(f"| {options.ablate} | gcl4sr, {name} | {measured} | |", flush=True)
        return
    for data, model, published in (RUNS[name] for name in options.only):
        print(
            f"| {data} | {model} | {measure(options.folder / data, model, **shared)} | {published} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
