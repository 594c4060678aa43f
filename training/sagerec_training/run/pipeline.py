"""From a dataset to an evaluated version: split, train a trial, replay it, train on all, assemble."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from threadpoolctl import threadpool_limits

from sagerec_index.query.ranker import Ranker
from sagerec_index.schema.errors import DataError, TooLittleDataError
from sagerec_index.schema.manifest import RANKER, Evaluation
from sagerec_index.scorers.interface import Question
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.scratch import scratch_folder
from sagerec_training.data.splits import Part, Split, TrainingData, has_pairs, split_of
from sagerec_training.evaluation.replay import Replay
from sagerec_training.evaluation.trial import FUTURE, Trial
from sagerec_training.models.interface import Job, Learned, trial_then_final
from sagerec_training.models.ranker import learned_rankers, priors
from sagerec_training.models.registry import counting_trainers
from sagerec_training.run import torch_process
from sagerec_training.run.assemble import Draft, assemble, write_catalogue
from sagerec_training.settings import TrainSettings

SplitBy = Literal["users", "time"]
Stages = Iterator[dict[str, Learned]]
"""The trial's models, then the final ones."""


def build(dataset: Dataset, settings: TrainSettings, folder: Path, progress: bool = False) -> Draft:
    """Fills the empty `folder`."""
    started, split = time.monotonic(), split_of(dataset, settings.seed)
    with training(dataset, split, settings, folder, progress) as stages:
        evaluations, rankers = _try_out(next(stages), split, settings, folder)
        models = _with_ranker(next(stages), rankers, dataset.timed) if settings.ranker else next(stages)
    draft = assemble(folder, dataset, dataset.events, models, settings.index)
    seconds = round(time.monotonic() - started, 1)
    return draft.with_contents(evaluations=evaluations, settings=settings.recorded(), seconds=seconds)


def evaluate(
    dataset: Dataset, settings: TrainSettings, by: SplitBy = "users", progress: bool = False
) -> dict[str, Evaluation]:
    """By time, only the future is scored, and its figures take the plain names."""
    if by == "time" and not dataset.timed:
        raise DataError("the data has no times, so it can't be split by time. Pass --by users.")
    split, evaluations = split_of(dataset, settings.seed), dict[str, Evaluation]()
    if split:
        with scratch_folder() as folder, training(dataset, split, settings, folder, progress) as stages:
            evaluations, _ = _try_out(next(stages), split, settings, folder)
    if by == "time":
        evaluations = {
            kind.removeprefix(FUTURE): e for kind, e in evaluations.items() if kind.startswith(FUTURE)
        }
    if not evaluations:
        raise DataError("the data is too small to spare any for an evaluation")
    return evaluations


def assist(dataset: Dataset, settings: TrainSettings) -> None:
    """Takes part in training the graph models, and does nothing else."""
    with scratch_folder() as folder, torch_process.started() as child:
        child.submit(_without_events(_job(dataset, split_of(dataset, settings.seed), settings, folder)))
        child.result()
        child.result()


@contextmanager
def training(
    dataset: Dataset, split: Split | None, settings: TrainSettings, folder: Path, progress: bool = False
) -> Iterator[Stages]:
    """The graph models train in their process while this one counts."""
    with torch_process.started() as child:
        job = _job(dataset, split, settings, folder, progress)
        trainers = counting_trainers(job)
        child.submit(_without_events(job))
        with threadpool_limits(max(1, (os.cpu_count() or 1) // 2)):
            counted = list(trial_then_final(trainers, job))
        del job, trainers  # with the trial's copy of the events
        yield (child.result() | counted.pop(0) for _ in range(len(counted)))


def replay_of(models: dict[str, Learned], split: Split, settings: TrainSettings, catalogue: Path) -> Replay:
    """The trial's models behind the real query path."""
    folder = catalogue / "trial"
    shutil.copytree(catalogue, folder)
    draft = assemble(folder, split.dataset, split.events(Part.TRAIN), models, settings.index, is_trial=True)
    recommender = draft.open()
    shutil.rmtree(folder)
    return Replay(recommender, split)


def _try_out(
    models: dict[str, Learned], split: Split | None, settings: TrainSettings, catalogue: Path
) -> tuple[dict[str, Evaluation], dict[Question, Ranker]]:
    if split is None:
        return {}, {}
    replay = replay_of(models, split, settings, catalogue)
    models.clear()  # the replay has them on disk
    with threadpool_limits(1):  # its products are small, and the graph models are still training
        trial = Trial(replay, settings.seed, settings.ranker)
        return trial.evaluations(), trial.final_rankers()


def _with_ranker(
    models: dict[str, Learned], fitted: dict[Question, Ranker], timed: bool
) -> dict[str, Learned]:
    """A question that the trial didn't ask gets its prior weights."""
    asked = priors({name: learned.described(name) for name, learned in models.items()}, timed)
    return models | {
        RANKER: learned_rankers({q: fitted.get(q) or Ranker.linear(w) for q, w in asked.items()})
    }


def _job(
    dataset: Dataset, split: Split | None, settings: TrainSettings, folder: Path, progress: bool = False
) -> Job:
    if not has_pairs(dataset.histories):
        raise TooLittleDataError(
            "no user liked two different items, so nothing shows which items belong together"
        )
    write_catalogue(folder, dataset)
    return Job(
        folder,
        dataset.items,
        split.training() if split else None,
        TrainingData.of(dataset),
        settings,
        progress,
    )


def _without_events(job: Job) -> Job:
    """The graph models read only the histories, and a copy of the events would double their memory."""
    none = job.final.events.take(job.final.events.offsets[:0])
    return replace(
        job, trial=job.trial and replace(job.trial, events=none), final=replace(job.final, events=none)
    )
