"""NGCF, LightGCN and GCL4SR under their papers' protocols, alone and with the ranker.

python -m benchmarks.people FOLDER [--only RUN ...] [--ablate] [--validation] [--settings JSON]

FOLDER holds gowalla/train.txt, gowalla/test.txt, amazon-home/sequences.txt, amazon-beauty/sequences.txt and
amazon-beauty/attributes.json. docs/people.md says where the files come from.
"""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.training import cpu_seconds
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import RecommendQuery
from sagerec_index.version.arrays import Ragged
from sagerec_index.version.events import SECOND, plain_events
from sagerec_index.version.item_table import NO_YEAR, ItemTable
from sagerec_index.version.trends import DAY
from sagerec_training.data.dataset import Dataset
from sagerec_training.evaluation import metrics
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings

Lists = dict[str, list[str]]

VALIDATION_SHARE = 0.125
LAST_DAY = 18_500


class Run(NamedTuple):
    data: str
    model: str
    with_genres: bool = False


RUNS = {
    "ngcf": Run("gowalla", "ngcf"),
    "lightgcn": Run("gowalla", "lightgcn"),
    "home": Run("amazon-home", "gcl4sr"),
    "beauty": Run("amazon-beauty", "gcl4sr"),
    "beauty-genres": Run("amazon-beauty", "gcl4sr", with_genres=True),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "everything": {},
    "neither further loss": {"contrastive_weight": 0, "alignment_weight": 0},
    "no graph": {"neighbours": 0},
}


@dataclass(frozen=True)
class Protocol:
    """For each user, what training sees, what the request holds, and the right answers."""

    train: Lists
    asked: Lists
    wanted: Lists
    k: int
    genres: Lists

    @classmethod
    def of(cls, folder: Path, with_genres: bool = False, validation: bool = False) -> Self:
        """For `validation`, the answers come from what is left when the test's answers are gone."""
        if (folder / "train.txt").exists():
            train, rng = read_lines(folder / "train.txt"), np.random.default_rng(0)
            if not validation:
                return cls(train, {}, read_lines(folder / "test.txt"), 20, {})
            wanted = {
                user: [i for i in items if rng.random() < VALIDATION_SHARE] for user, items in train.items()
            }
            train = {
                user: [item for item in items if item not in wanted[user]] for user, items in train.items()
            }
            return cls(train, {}, {user: items for user, items in wanted.items() if items}, 20, {})
        lines, answer = read_lines(folder / "sequences.txt").items(), -2 if validation else -1
        attributes = json.loads((folder / "attributes.json").read_text()) if with_genres else {}
        return cls(
            {user: items[:-2] for user, items in lines},
            {user: items[:answer] for user, items in lines},
            {user: [items[answer]] for user, items in lines},
            10,
            {item: [f"a{number}" for number in dict.fromkeys(own)] for item, own in attributes.items()},
        )

    def dataset(self) -> Dataset:
        """Rows follow hashes of the ids, so the files' numbering gives nothing away.

        Amazon's files give an order but no times. Each history gets one step a day, and all end on one day.
        """
        lists = [*self.train.values(), *self.asked.values(), *self.wanted.values()]
        places = {item: n for n, item in enumerate(dict.fromkeys(item for items in lists for item in items))}
        taken = Ragged.of([[places[item] for item in items] for items in self.train.values()])
        users, count = taken.owners, len(places)
        days = (
            np.arange(len(users))
            - taken.offsets[users + 1]
            + np.random.default_rng(0).random(len(taken))[users]
        )
        times = (DAY * (LAST_DAY + days)).astype(int) * SECOND * bool(self.asked)
        blank, genres = [""] * count, [self.genres.get(item, []) for item in places]
        table = ItemTable(
            blank, genres, [()] * count, blank, np.full(count, NO_YEAR, np.int16), np.ones(count, bool)
        )
        events = plain_events(taken.values, times, np.ones(len(users)))
        return Dataset.of(list(self.train), list(places), table, users, events, bool(self.asked))

    def answers(self, recommender: Recommender, ranker: bool) -> Lists:
        ids, found = recommender.version.catalogue.ids, {}
        for user in self.wanted:
            query = RecommendQuery(
                user_id=user, history=tuple(self.asked.get(user, ())), k=self.k, ranker=ranker
            )
            found[user] = [ids[row] for row in recommender.rank(query).rows]
        return found

    def figures(self, found: Lists) -> str:
        """Recall and NDCG. With one right answer, recall is the hit rate."""
        hits = np.zeros((len(self.wanted), self.k), bool)
        for row, (user, wanted) in zip(hits, self.wanted.items(), strict=True):
            row[[place for place, item in enumerate(found.get(user, ())) if item in wanted]] = True
        values = metrics.ranking_metrics(hits, np.array([len(items) for items in self.wanted.values()]))
        means = (metrics.mean_of(values[name]) for name in ("recall", "ndcg"))
        return " / ".join(f"{mean.value:.4f} ± {(mean.high - mean.low) / 2:.4f}" for mean in means)


def read_lines(file: Path) -> Lists:
    """Each line is a user, then that user's items."""
    lines = (line.replace(",", " ").split() for line in file.read_text().splitlines())
    return {words[0]: words[1:] for words in lines if len(words) > 1}


def measure(protocol: Protocol, model: str, settings: dict[str, Any]) -> str:
    """The table's cells from the model's own figures on."""
    chosen = TrainSettings.model_validate(
        settings | {"history_model" if model == "gcl4sr" else "user_model": model}
    )
    with TemporaryDirectory() as scratch:
        dataset, start, cpu = protocol.dataset(), time.perf_counter(), cpu_seconds() + time.process_time()
        draft = pipeline.build(dataset, chosen, Path(scratch), progress=True)
        seconds, cpu = time.perf_counter() - start, cpu_seconds() + time.process_time() - cpu
        recommender = draft.open()
        alone = protocol.figures(protocol.answers(recommender, False))
        ranked = protocol.figures(protocol.answers(recommender, True)) if chosen.ranker else ""
    return f"{alone} | {ranked} | {seconds:.0f} | {cpu:.0f} | {draft.contents.device}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--ablate", action="store_true", help="leave out parts of GCL4SR in turn")
    parser.add_argument("--validation", action="store_true", help="never read the test's answers")
    parser.add_argument("--settings", type=json.loads, default={}, help='such as {"recipe": "paper"}')
    options = parser.parse_args()
    print(
        "| Run | Alone: recall / NDCG | With the ranker | Seconds | CPU seconds | Device |\n"
        + "|---" * 6
        + "|"
    )
    for name in options.only:
        data, model, with_genres = RUNS[name]
        protocol = Protocol.of(options.folder / data, with_genres, options.validation)
        variants = {name: options.settings}
        if options.ablate:
            variants = {
                f"{name}, {part}": options.settings | {"histories": to} for part, to in ABLATIONS.items()
            }
        for label, settings in variants.items():
            print(f"| {label} | {measure(protocol, model, settings)} |", flush=True)


if __name__ == "__main__":
    main()
