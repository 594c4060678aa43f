"""Trains a people model twice over: as a trial that can be scored, then briefly on everything."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol

import torch
from torch import nn

from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Job, Learned, Trainer
from sagerec_training.nn.loop import Schedule, fit
from sagerec_training.nn.runtime import Runtime

_CONTINUATION = 0.25  # of the trial's steps and learning rate


class Stage(Protocol):
    """A model, together with the interactions that it learns from."""

    def batches(self) -> Iterator[object]: ...

    def questions(self, held_out: Histories, known: Histories) -> Questions: ...

    def score(self, questions: Questions) -> float: ...

    def learned(self, curve: list[CurvePoint]) -> Learned: ...


class StagedTrainer(Trainer):
    objective: nn.Module
    schedule: Schedule

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job)
        self.runtime, self._curve = runtime, list[CurvePoint]()
        torch.manual_seed(runtime.seed)

    @abstractmethod
    def stage_of(self, histories: Histories) -> Stage: ...

    def fit(self, data: TrainingData) -> Learned:
        name, schedule, stage, validate = self.name, self.schedule, self.stage_of(data.histories), None
        if data.validation and len((questions := stage.questions(data.validation, data.histories)).users):
            validate = partial(stage.score, questions)
        if self._curve:
            best = max(self._curve, key=lambda point: (point.validation or 0, point.step))
            steps, rate = 1 + int(best.step * _CONTINUATION), schedule.learning_rate * _CONTINUATION
            name, schedule = f"{name}, all data", replace(schedule, steps=steps, learning_rate=rate)
        curve = fit(name, self.objective, stage.batches(), schedule, self.runtime, validate)
        self._curve = self._curve or curve
        return torch.no_grad()(stage.learned)(self._curve)
