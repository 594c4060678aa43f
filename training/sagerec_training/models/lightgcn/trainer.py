"""Trains NGCF or LightGCN, which recommend for a known user."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions, later_items
from sagerec_training.models.interface import Job, Learned
from sagerec_training.models.lightgcn.batches import UserBatch, user_batches
from sagerec_training.models.lightgcn.laplacian import Laplacian
from sagerec_training.models.lightgcn.objective import UserObjective
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.loop import Schedule
from sagerec_training.nn.runtime import Runtime
from sagerec_training.nn.stages import StagedTrainer
from sagerec_training.nn.validation import ndcg


class UserTrainer(StagedTrainer):
    objective: UserObjective

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job, runtime)
        histories, settings = job.final.histories, job.settings.users
        settings = settings.as_published(name) if job.settings.recipe == "paper" else settings
        self.objective = UserObjective(
            name, histories.user_count, histories.item_count, settings, runtime.matmul_dtype
        ).to(runtime.device)
        steps = settings.steps or _steps_for(histories, settings)
        self.schedule = Schedule(steps, settings.learning_rate, network_share=0.03, checks=5, patience=2)

    def stage_of(self, histories: Histories) -> "_UserStage":
        return _UserStage(self.name, self.objective, self.runtime, histories)


def _steps_for(histories: Histories, settings: UserSettings) -> int:
    steps = 160 * math.sqrt(max(1, histories.user_count / settings.batch_size))
    return round(steps * (2 if settings.loss == "bpr" else 1))


class _UserStage:
    def __init__(self, name: str, objective: UserObjective, runtime: Runtime, histories: Histories) -> None:
        self._name, self._objective, self._runtime = name, objective, runtime
        self._graph = Bipartite.of(histories, runtime.device)
        self._laplacian = Laplacian.of(self._graph)

    def batches(self) -> Iterator[UserBatch]:
        return user_batches(self._graph, self._laplacian, self._objective.settings, self._runtime.generator())

    def questions(self, held_out: Histories, known: Histories) -> Questions:
        return later_items(held_out, known)

    def score(self, questions: Questions) -> float:
        queries, vectors = self._served()
        return ndcg(queries[self._runtime.tensor(questions.users)], vectors, questions)

    def learned(self, curve: list[CurvePoint]) -> Learned:
        queries, vectors = self._served()
        return Learned.of_graph("users", vectors.cpu().numpy(), curve, {"queries": queries.cpu().numpy()})

    def _served(self) -> tuple[Tensor, Tensor]:
        objective = self._objective
        states = objective.propagation(self._laplacian, torch.float32)
        users, items = states[: objective.user_count], states[objective.user_count :]
        return objective.scoring.served_queries(users), objective.scoring.served_vectors(
            items, self._graph.degrees
        )
