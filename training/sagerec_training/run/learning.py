"""Trains a job's graph models. The only way into the modules that import torch."""

import sys
from collections.abc import Iterator

import torch

from sagerec_index.schema.errors import TrainingError
from sagerec_training.models.interface import Job, Learned, trial_then_final
from sagerec_training.models.registry import graph_models, trainer_class
from sagerec_training.nn import runtime as runtimes


def learn(job: Job) -> Iterator[dict[str, Learned]]:
    try:
        with runtimes.start(job.settings.seed, job.settings.device, job.progress) as runtime:
            if job.progress and runtime.device != runtimes.CPU:
                print(f"Training on {runtime.device_name}.", file=sys.stderr)
            trainers = {name: trainer_class(name)(name, job, runtime) for name in graph_models(job)}  # type: ignore[call-arg]
            yield from trial_then_final(trainers, job)
    except torch.OutOfMemoryError as error:
        raise TrainingError(
            "the GPU ran out of memory. Lower the batch_size, or pass --device cpu."
        ) from error
