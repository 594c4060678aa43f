"""Trains LightGCN, which recommends for a known user."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions, later_items
from sagerec_training.models.interface import Job, Learned
from sagerec_training.models.lightgcn.batches import UserBatch, user_batches
from sagerec_training.models.lightgcn.network import InductiveLightGcn, Laplacian, LightGcn
from sagerec_training.models.lightgcn.objective import Bpr, UserObjective, UserSoftmax
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.loop import Schedule
from sagerec_training.nn.runtime import Runtime
from sagerec_training.nn.trainer import NeuralTrainer, validation_ndcg

_OBJECTIVES: dict[str, type[UserObjective]] = {"softmax": UserSoftmax, "bpr": Bpr}


class UserGraph(NamedTuple):
    bipartite: Bipartite
    laplacian: Laplacian


class LightGcnTrainer(NeuralTrainer[UserGraph]):
    objective: UserObjective
    continued_steps = continued_rate = 1.0

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job, runtime)
        histories, settings = job.final.histories, job.settings.users
        self.settings = settings = settings.as_published(name) if job.settings.recipe == "paper" else settings
        network = self.network_type()(histories.user_count, histories.item_count, settings)
        self.objective = _OBJECTIVES[settings.loss](network, histories.user_count, runtime.matmul_dtype)
        self.objective.to(runtime.device)
        steps = (
            120 * self.objective.step_factor * math.sqrt(max(1, histories.user_count / settings.batch_size))
        )
        self.schedule = Schedule(
            settings.steps or round(steps), settings.learning_rate, network_share=0.03, checks=5, patience=2
        )

    def network_type(self) -> type[LightGcn]:
        return LightGcn if self.settings.user_embeddings else InductiveLightGcn

    def graph_of(self, histories: Histories) -> UserGraph:
        bipartite = Bipartite.of(histories, self.runtime.device)
        return UserGraph(bipartite, Laplacian.of(bipartite))

    def batches(self, graph: UserGraph, steps_done: int) -> Iterator[UserBatch]:
        return user_batches(*graph, self.settings, self.objective.negative_power, self.runtime.generator())

    def questions(self, held_out: Histories, known: Histories) -> Questions:
        return later_items(held_out, known)

    def validation(self, graph: UserGraph, questions: Questions) -> Callable[[], float]:
        def score() -> float:
            queries, vectors = self._served(graph)
            return validation_ndcg(queries[self.runtime.tensor(questions.users)], vectors, questions)

        return score

    def learned(self, graph: UserGraph, is_trial: bool) -> Learned:
        queries, vectors = self._served(graph)
        messages = self.objective.network.messages(graph.laplacian)
        tables = {"queries": queries.cpu().numpy(), "messages": messages.cpu().numpy()}
        return Learned.of_graph("users", vectors.cpu().numpy(), self.curve, tables)

    def _served(self, graph: UserGraph) -> tuple[Tensor, Tensor]:
        """The users' queries [users, d + 1] and the items' vectors [items, d + 1]."""
        objective, scoring = self.objective, self.objective.scoring
        users, items = objective.network(graph.laplacian, torch.float32).tensor_split([objective.user_count])
        return scoring.served_queries(users), scoring.served_vectors(items, graph.bipartite.degrees)
