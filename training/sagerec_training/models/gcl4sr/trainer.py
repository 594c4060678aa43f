"""Trains GCL4SR, which recommends for a history, and exports it for serving."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions, next_items
from sagerec_training.models.gcl4sr.attention import Layout
from sagerec_training.models.gcl4sr.batches import Windows, window_batches
from sagerec_training.models.gcl4sr.network import PERSON_DIMENSIONS
from sagerec_training.models.gcl4sr.objective import HistoryObjective
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.gcl4sr.transitions import TransitionGraph
from sagerec_training.models.interface import Job, Learned
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.loop import Schedule
from sagerec_training.nn.onnx_export import to_onnx
from sagerec_training.nn.runtime import Runtime
from sagerec_training.nn.stages import StagedTrainer
from sagerec_training.nn.validation import ndcg

_SERVED_VIEWS = 8
_HISTORIES_AT_ONCE = 256


class HistoryTrainer(StagedTrainer):
    objective: HistoryObjective

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job, runtime)
        histories, settings = job.final.histories, job.settings.histories
        settings = settings.as_published() if job.settings.recipe == "paper" else settings
        self.objective = HistoryObjective(
            histories.user_count, histories.item_count, settings, runtime.matmul_dtype
        ).to(runtime.device)
        steps = settings.steps or _steps_for(histories, settings)
        self.schedule = Schedule(
            steps, settings.learning_rate, settings.weight_decay, network_share=0.3, checks=4, patience=2
        )

    def stage_of(self, histories: Histories) -> "_HistoryStage":
        return _HistoryStage(self.objective, self.runtime, histories)


def _steps_for(histories: Histories, settings: HistorySettings) -> int:
    """About 12 passes over 150,000 interactions, and fewer over more."""
    return max(100, round(235 * len(histories.weights) ** 0.75 / settings.batch_size))


class Reader(nn.Module):
    """The trained network, with each item's states worked out beforehand. It holds nothing about any user."""

    def __init__(self, objective: HistoryObjective, states: Tensor, views: list[Tensor]) -> None:
        super().__init__()
        self.encoder, self.scoring = objective.encoder, objective.scoring
        self.table = nn.Buffer(torch.stack([states, *views[:1]], dim=1).half())

    def forward(self, items: Tensor, person: Tensor) -> Tensor:
        """The query for one history, oldest item first."""
        return self.queries(items[None], torch.zeros_like(items)[None], person[None])[0]

    def queries(self, items: Tensor, stretches: Tensor, people: Tensor) -> Tensor:
        """For the last place of each row."""
        states, *view = self.table[items].float().unbind(2)
        people = people[:, None].expand(-1, items.shape[1], -1)
        encoded = self.encoder(states, 2 * view, people, Layout.of(stretches))
        return self.scoring.served_queries(encoded.states[:, -1])


class _HistoryStage:
    def __init__(self, objective: HistoryObjective, runtime: Runtime, histories: Histories) -> None:
        self._objective, self._settings, self._runtime = objective, objective.settings, runtime
        self._graph = Bipartite.of(histories, runtime.device)
        self._transitions = TransitionGraph(self._graph)

    def batches(self) -> Iterator[Windows]:
        return window_batches(self._graph, self._transitions, self._settings, self._runtime.generator())

    def questions(self, held_out: Histories, known: Histories) -> Questions:
        return next_items(held_out, known)

    def score(self, questions: Questions) -> float:
        reader, vectors = self._served()
        pasts, tensor = questions.pasts, self._runtime.tensor
        queries = vectors.new_empty(len(pasts), vectors.shape[1])
        by_length = np.argsort(pasts.lengths, kind="stable")
        for part in np.array_split(by_length, 1 + len(pasts) // _HISTORIES_AT_ONCE):
            back = np.arange(min(self._settings.length, pasts.lengths[part[-1]]), 0, -1)
            items = pasts.values[(pasts.offsets[part + 1, None] - back).clip(0)]
            is_padding = back > pasts.lengths[part, None]
            people = self._objective.people(tensor(questions.users[part]))
            queries[tensor(part)] = reader.queries(tensor(items), tensor(is_padding), people)
        return ndcg(queries, vectors, questions)

    def learned(self, curve: list[CurvePoint]) -> Learned:
        reader, vectors = self._served()
        length = self._settings.length
        example = {"items": torch.zeros(length, dtype=torch.int64), "person": torch.zeros(PERSON_DIMENSIONS)}
        tables = {
            "people": self._objective.people.weight.detach().cpu().numpy().copy(),
            "length": np.array([length]),
        }
        return Learned.of_graph(
            "histories", vectors.cpu().numpy(), curve, tables, to_onnx(reader, example, {"items"})
        )

    def _served(self) -> tuple[Reader, Tensor]:
        objective = self._objective
        views = 2 * [self._mean_view()] if self._settings.neighbours else []
        states = objective.item_states(objective.items.weight, views)
        return Reader(objective, states, views), objective.scoring.served_vectors(states, self._graph.degrees)

    def _mean_view(self) -> Tensor:
        """Serving samples nothing: the mean of several views of the whole graph stands for both."""
        table = self._objective.items.weight
        generator = torch.Generator(table.device).manual_seed(self._runtime.seed)
        items, total = torch.arange(len(table), device=table.device), torch.zeros_like(table)
        for _ in range(_SERVED_VIEWS):
            view = self._transitions.view(items, self._settings.neighbours, None, generator)
            total += self._objective.graph_encoder(table, view)
        return total / _SERVED_VIEWS
