"""Trains PinSAGE or MultiSAGE, first as a trial that can be scored, then on everything."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sagerec_index.schema.manifest import CurvePoint
from sagerec_index.version.arrays import Array
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import next_items
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Job, Learned, Trainer
from sagerec_training.models.pinsage import evidence
from sagerec_training.models.pinsage.batches import Batch, BatchSampler
from sagerec_training.models.pinsage.encoder import Encoder, NewItemEncoder
from sagerec_training.models.pinsage.features import ItemFeatures, embed_texts
from sagerec_training.models.pinsage.graph_builder import GraphBuilder, Graphs
from sagerec_training.models.pinsage.inference import embed_all
from sagerec_training.models.pinsage.objective import SHARPNESS, Objective
from sagerec_training.models.pinsage.on_ray import ray_engine
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.models.pinsage.validation import Validation
from sagerec_training.nn.loop import Schedule, fit
from sagerec_training.nn.onnx_export import to_onnx
from sagerec_training.nn.prefetch import moved, prefetched
from sagerec_training.nn.runtime import Runtime

_PRODUCERS = 4
_HALF_TRUSTED_SHARE = 0.03  # of all interactions


class ItemTrainer(Trainer):
    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job)
        histories, settings, sampler = job.final.histories, job.settings.item_recipe, job.settings.sampler
        texts = embed_texts(job.items, settings.text_model, runtime) if settings.text_model else None
        features = ItemFeatures.of(Catalogue(job.catalogue), Featuriser.load(job.catalogue), job.items, texts)
        self._content = features.content
        self._name, self._histories, self._settings, self._runtime = name, histories, settings, runtime
        contexts = features.genre_count + 1 if name == "multisage" else 0
        self._builder = GraphBuilder(features, histories, bool(contexts), settings, sampler, runtime)
        self._encoder = Encoder(features, self._builder.id_count, settings, contexts)
        self._objective = Objective(self._encoder, settings, contexts, runtime.matmul_dtype).to(
            runtime.device
        )
        self._generator = runtime.generator(self._builder.device)
        self._schedule = _schedule_for(histories, settings)
        self._curve: list[CurvePoint] = []

    def fit(self, data: TrainingData) -> Learned:
        learned = self._trial(data.histories, data.validation) if data.validation else self._final()
        return replace(learned, content=self._content)

    def _trial(self, known: Histories, held_out: Histories) -> Learned:
        graphs, questions = self._builder.build(known), next_items(held_out, known)
        validation = None
        if len(questions.users):
            validation = Validation(self._objective, graphs.features, graphs.items, questions)
        batches = self._batches(graphs, 0)
        self._curve = fit(self._name, self._objective, batches, self._schedule, self._runtime, validation)
        return self._learned(graphs, *embed_all(self._encoder, graphs.features, graphs.items))

    def _final(self) -> Learned:
        graphs, whole = self._builder.build(self._histories), self._schedule
        if self._curve:  # after a trial, a short run is enough to take in what it held out
            short = replace(
                whole, steps=1 + whole.steps // 6, learning_rate=whole.learning_rate / 4, checks=1
            )
            fit(
                f"{self._name}, all data",
                self._objective,
                self._batches(graphs, whole.steps),
                short,
                self._runtime,
            )
        else:
            self._curve = fit(self._name, self._objective, self._batches(graphs, 0), whole, self._runtime)
        learned = self._learned(graphs, *self._embed_for_publishing(graphs))
        example = {"features": torch.arange(3), "weights": torch.ones(3)}
        return replace(learned, network=to_onnx(NewItemEncoder(self._encoder), example, {*example}))

    def _embed_for_publishing(self, graphs: Graphs) -> tuple[Tensor, Tensor]:
        tables = graphs.features, graphs.items
        if not self._settings.ray_address or self._runtime.rank:
            return embed_all(self._encoder, *tables)
        with ray_engine(self._settings.ray_address) as engine:
            return embed_all(self._encoder.cpu(), *moved(tables, torch.device("cpu")), engine)

    def _batches(self, graphs: Graphs, first_step: int) -> Iterator[Batch]:
        sampler, steps = BatchSampler(graphs, self._settings), self._schedule.steps
        if self._builder.device == self._runtime.device:
            return sampler.batches(self._generator, steps, first_step)
        seeds = torch.randint(2**62, (_PRODUCERS,), generator=self._generator).tolist()
        generators = (torch.Generator().manual_seed(seed) for seed in seeds)
        producers = [sampler.batches(generator, steps, first_step, _PRODUCERS) for generator in generators]
        return prefetched(producers, self._runtime.device)

    @torch.no_grad()
    def _learned(self, graphs: Graphs, queries: Tensor, results: Tensor) -> Learned:
        objective, device = self._objective, self._builder.device
        queries, results, weight = moved((queries, results, objective.popularity_weight), device)
        vectors = torch.column_stack(
            [results, graphs.items.popularity(torch.arange(len(results), device=device))]
        )
        logit_queries = torch.column_stack([SHARPNESS * queries, weight.expand(len(queries))])
        tables = evidence.links(graphs.counts, logit_queries, vectors, float(self._settings.count_evidence))
        tables["queries"] = queries.contiguous().cpu().numpy()
        tables["weights"] = np.array([SHARPNESS, float(weight)], np.float32)
        if objective.mask_scales.num_embeddings:
            tables |= self._masks(graphs)
        return Learned.of_graph("items", vectors.cpu().numpy(), self._curve, tables)

    def _masks(self, graphs: Graphs) -> dict[str, Array]:
        """A rare genre's mask rests on few pairs, so it is drawn back towards changing nothing."""
        scales, shifts = self._objective.mask_scales.weight.cpu(), self._objective.mask_shifts.weight.cpu()
        contexts, degrees = graphs.items.contexts.of_item.cpu(), graphs.items.degrees[-1].cpu()
        shares = torch.bincount(contexts.view(-1), degrees.repeat_interleave(contexts.shape[1]), len(scales))
        trust = (shares / (shares + _HALF_TRUSTED_SHARE * degrees.sum()))[:, None]
        return {
            "mask_scales": (1 + trust * (scales.relu() - 1))[1:].numpy(),
            "mask_shifts": (trust * shifts)[1:].numpy(),
        }


def _schedule_for(histories: Histories, settings: ItemSettings) -> Schedule:
    steps = max(40, round(3.5 * len(histories.weights) ** (1 / 3)))
    if settings.loss == "margin":
        steps *= 2  # it learns from one positive for each query
    return Schedule(settings.steps or steps, settings.learning_rate, network_share=0.5, checks=6)
