"""Trains a people model twice over: as a trial that can be scored, then briefly on everything."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Protocol

import torch
from torch import nn

from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.data.histories import Histories
from sagerec_training.evaluation.people import Questions
from sagerec_training.evaluation.split import Split
from sagerec_training.models.interface import Learned
from sagerec_training.nn.loop import Schedule, fit
from sagerec_training.nn.runtime import Runtime

_CONTINUATION = 0.25  # of the trial's steps and learning rate


class Stage(Protocol):
    """A model, together with the interactions that it learns from."""

    def batches(self) -> Iterator[object]: ...

    def questions(self, split: Split) -> Questions: ...

    def score(self, questions: Questions) -> float: ...

    def learned(self, curve: list[CurvePoint]) -> Learned: ...


def learn_in_stages(
    name: str,
    objective: nn.Module,
    stage_of: Callable[[Histories], Stage],
    histories: Histories,
    split: Split | None,
    schedule: Schedule,
    runtime: Runtime,
) -> tuple[Learned | None, Learned]:
    trial = None
    if split:
        stage = stage_of(split.train)
        questions = stage.questions(split)
        validate = partial(stage.score, questions) if len(questions.users) else None
        curve = fit(name, objective, stage.batches(), schedule, runtime, validate)
        trial = torch.no_grad()(stage.learned)(curve)
        best = max(curve, key=lambda point: (point.validation or 0, point.step))
        steps, rate = 1 + int(best.step * _CONTINUATION), schedule.learning_rate * _CONTINUATION
        name, schedule = f"{name}, all data", replace(schedule, steps=steps, learning_rate=rate)
    stage = stage_of(histories)
    curve = fit(name, objective, stage.batches(), schedule, runtime)
    return trial, torch.no_grad()(stage.learned)(trial.curve if trial else curve)
