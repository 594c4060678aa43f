"""Trains every model of a job. The only way into the modules that import torch."""

from collections.abc import Iterator

import torch

from sagerec_index.schema.errors import DataError, TrainingError
from sagerec_index.schema.manifest import Task
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_training.models.gcl4sr.trainer import learn_histories
from sagerec_training.models.interface import Learned
from sagerec_training.models.lightgcn.trainer import learn_users
from sagerec_training.models.pinsage.features import ItemFeatures, embed_texts
from sagerec_training.models.pinsage.trainer import ItemTrainer
from sagerec_training.nn import runtime as runtimes
from sagerec_training.nn.runtime import Runtime
from sagerec_training.run.job import Job, Result


def learn(job: Job) -> Iterator[Result]:
    try:
        yield from _learn(job)
    except torch.OutOfMemoryError as error:
        raise TrainingError(
            "the GPU ran out of memory. Lower the batch_size, or pass --device cpu."
        ) from error


def _learn(job: Job) -> Iterator[Result]:
    settings = job.settings
    with runtimes.start(settings.seed, settings.device, job.progress) as runtime:
        features = _features(job, runtime)
        name = settings.model or ("multisage" if features.genre_count else "pinsage")
        if name == "multisage" and not features.genre_count:
            raise DataError("MultiSAGE needs genres, and no item has one. Pass --items, or --model pinsage.")
        trainer = ItemTrainer(name, features, job.histories, settings.item_recipe, settings.sampler, runtime)
        trials: dict[Task, Learned | None] = {
            "items": trainer.trial(job.item_split) if job.item_split else None
        }
        finals: dict[Task, Learned] = {}
        for task, (trial, final) in _people_models(job, runtime):
            trials[task], finals[task] = trial, final
        yield Result(features.content, {task: trial for task, trial in trials.items() if trial})
        yield Result(features.content, {"items": trainer.final(), **finals})


def _features(job: Job, runtime: Runtime) -> ItemFeatures:
    text_model = job.settings.items.text_model
    texts = embed_texts(job.items, text_model, runtime) if text_model else None
    return ItemFeatures.of(Catalogue(job.catalogue), Featuriser.load(job.catalogue), job.items, texts)


def _people_models(job: Job, runtime: Runtime) -> Iterator[tuple[Task, tuple[Learned | None, Learned]]]:
    settings, data = job.settings, (job.histories, job.people_split)
    if settings.user_model:
        yield "users", learn_users(settings.user_model, *data, settings.users, settings.recipe, runtime)
    if settings.history_model:
        yield "histories", learn_histories(*data, settings.histories, settings.recipe, runtime)
