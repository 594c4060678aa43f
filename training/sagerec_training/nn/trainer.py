"""How every neural model trains: first a trial that can be scored, then a short run on everything."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions, next_items
from sagerec_training.data.splits import TrainingData
from sagerec_training.evaluation.metrics import ranking_metrics
from sagerec_training.models.interface import Job, Learned, Trainer
from sagerec_training.nn.loop import Schedule, minimise
from sagerec_training.nn.runtime import Runtime

Graph = TypeVar("Graph")

_DEPTH = 100  # deeper than any reported figure, which steadies the score
_SCORES_AT_ONCE = 2**23


class NeuralTrainer(Trainer, Generic[Graph]):
    """A `Graph` is whatever the model prepares from the histories that it learns from."""

    objective: nn.Module
    """Holds every weight, and gives a batch's loss."""
    schedule: Schedule
    continued_steps = 0.25
    """After a trial, the run on all data takes this share of the steps to the trial's best check."""
    continued_rate = 0.25
    """It takes this share of the learning rate."""

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job)
        self.runtime = runtime
        self.curve: list[CurvePoint] = []
        """Of the first run."""
        torch.manual_seed(runtime.seed)

    def fit(self, data: TrainingData) -> Learned:
        torch.manual_seed(
            self.runtime.seed + len(self.curve)
        )  # so that no model depends on which others train
        name, schedule, done, validate = self.name, self.schedule, 0, None
        graph = self.graph_of(data.histories)
        if data.validation and len((questions := self.questions(data.validation, data.histories)).users):
            validate = self.validation(graph, questions)
        if self.curve:
            name, done = f"{name}, all data", max(self.curve, key=lambda p: (p.validation or 0, p.step)).step
            steps, rate = 1 + int(done * self.continued_steps), schedule.learning_rate * self.continued_rate
            schedule = replace(schedule, steps=steps, learning_rate=rate)
        curve = minimise(name, self.objective, self.batches(graph, done), schedule, self.runtime, validate)
        self.curve = self.curve or curve
        with torch.no_grad():
            learned = self.learned(graph, is_trial=data.validation is not None)
        return replace(learned, facts=learned.facts | {"device": self.runtime.device_name})

    @abstractmethod
    def graph_of(self, histories: Histories) -> Graph: ...

    @abstractmethod
    def batches(self, graph: Graph, steps_done: int) -> Iterator[object]: ...

    def questions(self, held_out: Histories, known: Histories) -> Questions:
        return next_items(held_out, known)

    @abstractmethod
    def validation(self, graph: Graph, questions: Questions) -> Callable[[], float]:
        """Scores the model as it is at the time of each call. Higher is better."""

    @abstractmethod
    def learned(self, graph: Graph, is_trial: bool) -> Learned: ...


def validation_ndcg(queries: Tensor, vectors: Tensor, questions: Questions) -> float:
    """Of `queries` [questions, d] over all `vectors` [items, d], without what each person had before."""
    found = []
    for part in torch.arange(len(queries)).split(1 + _SCORES_AT_ONCE // len(vectors)):
        scores, pasts = queries[part] @ vectors.T, questions.pasts.take(part.numpy())
        scores[torch.tensor(pasts.owners), torch.tensor(pasts.values)] = -torch.inf
        found.append(scores.topk(min(_DEPTH, len(vectors))).indices)
    wanted, firsts = questions.wanted, np.arange(len(queries)) * len(vectors)
    hits = np.isin(firsts[:, None] + torch.cat(found).cpu().numpy(), firsts[wanted.owners] + wanted.values)
    return float(ranking_metrics(hits, wanted.lengths)["ndcg"].mean())
