"""Trains GCL4SR, which recommends for a history, and exports it for serving."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions
from sagerec_training.models.gcl4sr.attention import AttentionMask
from sagerec_training.models.gcl4sr.batches import SequenceBatch, sequence_batches
from sagerec_training.models.gcl4sr.network import PERSON_DIMENSIONS
from sagerec_training.models.gcl4sr.objective import HistoryObjective
from sagerec_training.models.gcl4sr.transitions import TransitionGraph
from sagerec_training.models.interface import Job, Learned
from sagerec_training.nn.bipartite import Bipartite
from sagerec_training.nn.loop import Schedule
from sagerec_training.nn.onnx_export import to_onnx
from sagerec_training.nn.runtime import Runtime
from sagerec_training.nn.trainer import NeuralTrainer, validation_ndcg

_SERVED_VIEWS = 8
_HISTORIES_AT_ONCE = 256


class ServedEncoder(nn.Module):
    """The trained network, with each item's states worked out beforehand. It holds nothing about any user."""

    def __init__(self, objective: HistoryObjective, states: Tensor, views: list[Tensor]) -> None:
        """`states` and the one view, if there is a graph, are [items, d]."""
        super().__init__()
        self.encoder, self.scoring = objective.encoder, objective.scoring
        self.table = nn.Buffer(torch.stack([states, *views], dim=1).half())

    def forward(self, items: Tensor, person: Tensor) -> Tensor:
        """The query [d + 1] for one history, oldest item first."""
        return self.queries(items[None], torch.zeros_like(items)[None], person[None])[0]

    def queries(self, items: Tensor, segments: Tensor, people: Tensor) -> Tensor:
        """[rows, d + 1], for the last place of each row of `items` and `segments` [rows, length]."""
        states, *view = self.table[items].float().unbind(2)
        people = people[:, None].expand(-1, items.shape[1], -1)
        encoded = self.encoder(states, 2 * view, people, AttentionMask.of(segments))
        return self.scoring.served_queries(encoded.states[:, -1])


class Gcl4srTrainer(NeuralTrainer[TransitionGraph]):
    objective: HistoryObjective

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job, runtime)
        histories, settings = job.final.histories, job.settings.histories
        self.settings = settings = settings.as_published() if job.settings.recipe == "paper" else settings
        genres = Featuriser.load(job.catalogue).genre_bags(Catalogue(job.catalogue).genres)
        self.objective = HistoryObjective(histories.user_count, genres, settings, runtime.matmul_dtype)
        self.objective.to(runtime.device)
        # About 12 passes over 150,000 interactions, and fewer over more.
        steps = settings.steps or max(100, round(235 * len(histories.weights) ** 0.75 / settings.batch_size))
        self.schedule = Schedule(
            steps, settings.learning_rate, settings.weight_decay, network_share=0.3, checks=4, patience=2
        )

    def graph_of(self, histories: Histories) -> TransitionGraph:
        return TransitionGraph(Bipartite.of(histories, self.runtime.device))

    def batches(self, graph: TransitionGraph, steps_done: int) -> Iterator[SequenceBatch]:
        return sequence_batches(graph, self.settings, self.runtime.generator())

    def validation(self, graph: TransitionGraph, questions: Questions) -> Callable[[], float]:
        pasts, tensor = questions.pasts, self.runtime.tensor
        by_length, batches = np.argsort(pasts.lengths, kind="stable"), []
        for part in np.array_split(by_length, 1 + len(pasts) // _HISTORIES_AT_ONCE):
            back = np.arange(min(self.settings.length, pasts.lengths[part[-1]]), 0, -1)
            items = pasts.values[(pasts.offsets[part + 1, None] - back).clip(0)]
            is_padding = back > pasts.lengths[part, None]
            batches.append((tensor(items), tensor(is_padding), tensor(questions.users[part])))

        def score() -> float:
            (encoder, vectors), people = self._served(graph), self.objective.people
            queries = [encoder.queries(items, padding, people(users)) for items, padding, users in batches]
            return validation_ndcg(torch.cat(queries)[tensor(by_length.argsort())], vectors, questions)

        return score

    def learned(self, graph: TransitionGraph, is_trial: bool) -> Learned:
        (encoder, vectors), length = self._served(graph), self.settings.length
        example = {"items": torch.zeros(length, dtype=torch.int64), "person": torch.zeros(PERSON_DIMENSIONS)}
        tables = {
            "people": self.objective.people.weight.detach().cpu().numpy().copy(),
            "length": np.array([length]),
        }
        network = to_onnx(encoder, example, {"items"})
        return Learned.of_graph("histories", vectors.cpu().numpy(), self.curve, tables, network)

    def _served(self, graph: TransitionGraph) -> tuple[ServedEncoder, Tensor]:
        objective = self.objective
        ids, genres = objective.items.weight, objective.genres()
        views = [self._mean_view(graph, ids + genres)] if self.settings.neighbours else []
        states = objective.item_states(ids, genres, views)
        return ServedEncoder(objective, states, views), objective.scoring.served_vectors(
            states, graph.degrees(None)
        )

    def _mean_view(self, graph: TransitionGraph, embeddings: Tensor) -> Tensor:
        """Serving samples nothing: the mean of several views of the whole graph stands for both."""
        generator = torch.Generator(embeddings.device).manual_seed(self.runtime.seed)
        items, total = torch.arange(len(embeddings), device=embeddings.device), torch.zeros_like(embeddings)
        for _ in range(_SERVED_VIEWS):
            view = graph.view(items, self.settings.neighbours, None, generator)
            total += self.objective.graph_encoder(embeddings, view)
        return total / _SERVED_VIEWS
