"""From a dataset to an evaluated version: hold out, train, score, train on the rest, assemble."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import DataError
from sagerec_index.schema.manifest import Evaluation, Task
from sagerec_training.data.dataset import Dataset
from sagerec_training.evaluation.holdout import has_pairs, hold_out_future, hold_out_users
from sagerec_training.evaluation.items import evaluate_items
from sagerec_training.evaluation.people import evaluate_histories, evaluate_users, hold_out_latest
from sagerec_training.evaluation.split import Split
from sagerec_training.run import torch_process
from sagerec_training.run.assemble import Draft, assemble, write_catalogue
from sagerec_training.run.job import Job, Result
from sagerec_training.settings import TrainSettings

SplitBy = Literal["users", "time"]
Splits = tuple[Split | None, Split | None]
"""For the item model, and for the models of people."""


def build(dataset: Dataset, settings: TrainSettings, folder: Path, progress: bool = False) -> Draft:
    """Fills the empty `folder`."""
    started = time.monotonic()
    with start(dataset, settings, folder, _splits(dataset, settings), progress) as run:
        evaluations = run.evaluate_trial()
        final = run.worker.result()
    draft = assemble(folder, dataset, dataset.histories, final.content, final.models, settings.index)
    for task, evaluation in evaluations.items():
        draft = draft.with_model(task, evaluation=evaluation)
    facts = {"settings": settings.recorded(), "seconds": round(time.monotonic() - started, 1)}
    return Draft(folder, draft.contents.model_copy(update=facts))


def evaluate(
    dataset: Dataset, settings: TrainSettings, by: SplitBy = "users", progress: bool = False
) -> dict[Task, Evaluation]:
    splits = _splits(dataset, settings, by)
    if splits[0] is None:
        raise DataError("the data is too small to spare any for an evaluation")
    with TemporaryDirectory() as folder, start(dataset, settings, Path(folder), splits, progress) as run:
        return run.evaluate_trial()


def assist(dataset: Dataset, settings: TrainSettings) -> None:
    with (
        TemporaryDirectory() as folder,
        start(dataset, settings, Path(folder), _splits(dataset, settings)) as run,
    ):
        run.worker.result()
        run.worker.result()


@dataclass(frozen=True)
class Run:
    dataset: Dataset
    job: Job
    worker: torch_process.Worker

    def evaluate_trial(self) -> dict[Task, Evaluation]:
        trial, job = self.worker.result(), self.job
        if job.item_split is None:
            return {}
        recommender = self.serve(trial)
        found: dict[Task, Evaluation | None] = {"items": evaluate_items(recommender, job.item_split)}
        if job.people_split:
            ids = self.dataset.user_ids, self.dataset.item_ids
            if "users" in trial.models:
                found["users"] = evaluate_users(recommender, job.people_split, *ids)
            if "histories" in trial.models:
                found["histories"] = evaluate_histories(recommender, job.people_split, *ids)
        return {task: evaluation for task, evaluation in found.items() if evaluation}

    def serve(self, trial: Result) -> Recommender:
        """The trial's models behind the real query path."""
        split = self.job.people_split or self.job.item_split
        assert split
        folder = self.job.catalogue / "trial"
        shutil.copytree(self.job.catalogue, folder)
        index = self.job.settings.index
        recommender = assemble(
            folder, self.dataset, split.train, trial.content, trial.models, index, False
        ).open()
        shutil.rmtree(folder)
        return recommender


@contextmanager
def start(
    dataset: Dataset, settings: TrainSettings, folder: Path, splits: Splits, progress: bool = False
) -> Iterator[Run]:
    if not has_pairs(dataset.histories):
        raise DataError("no user liked two different items, so nothing shows which items belong together")
    with torch_process.started() as child:
        write_catalogue(folder, dataset)
        job = Job(folder, dataset.items, dataset.histories, *splits, settings, progress)
        child.submit(job)
        yield Run(dataset, job, child)


def _splits(dataset: Dataset, settings: TrainSettings, by: SplitBy = "users") -> Splits:
    item_split = (hold_out_users if by == "users" else hold_out_future)(dataset, settings.seed)
    if item_split is None or not (settings.user_model or settings.history_model):
        return item_split, None
    if by == "time":
        return item_split, item_split
    return item_split, hold_out_latest(dataset.histories, dataset.user_ids.hashes, settings.seed)
