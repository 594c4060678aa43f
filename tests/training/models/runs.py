"""Runs a neural model's trainer in this process."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sagerec_training.data.splits import TrainingData, split_of
from sagerec_training.models.interface import Job
from sagerec_training.models.registry import trainer_class
from sagerec_training.nn.runtime import Runtime
from sagerec_training.run.assemble import write_catalogue
from sagerec_training.settings import TrainSettings


def trainer_for(name, data, seed=0, **settings):
    """Its job's `trial` and `final` are what `fit` takes."""
    split = split_of(data, 0)
    with TemporaryDirectory() as folder:
        write_catalogue(Path(folder), data)
        job = Job(
            Path(folder),
            data.items,
            split and split.training(),
            TrainingData.of(data),
            TrainSettings(**settings),
        )
        return trainer_class(name)(name, job, Runtime(seed))
