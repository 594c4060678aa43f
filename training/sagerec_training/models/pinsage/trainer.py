"""Trains PinSAGE or MultiSAGE, which give each item its vectors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import Questions
from sagerec_training.models.interface import Job, Learned
from sagerec_training.models.pinsage import evidence, paper
from sagerec_training.models.pinsage.batches import PairBatch, PairSampler
from sagerec_training.models.pinsage.encoder import DirectedEncoder, ItemEncoder, NewItemEncoder
from sagerec_training.models.pinsage.features import ItemFeatures, embed_texts
from sagerec_training.models.pinsage.graph_builder import GraphBuilder, TrainingGraph
from sagerec_training.models.pinsage.inference import embed_all, ray_runner
from sagerec_training.models.pinsage.objective import SHARPNESS, ItemObjective, ItemSoftmax
from sagerec_training.nn.loop import Schedule
from sagerec_training.nn.onnx_export import to_onnx
from sagerec_training.nn.runtime import CPU, Runtime, moved, prefetched
from sagerec_training.nn.trainer import NeuralTrainer, validation_ndcg

_PRODUCERS = 4
_HALF_TRUSTED_SHARE = 0.03  # of all interactions
_VALIDATED_AGAINST = 4000  # of the most popular items, beside those that the questions name


class Recipe(NamedTuple):
    encoder: type[ItemEncoder]
    objective: type[ItemObjective]
    sampler: type[PairSampler]
    step_factor: int


_RECIPES = {
    "softmax": Recipe(DirectedEncoder, ItemSoftmax, PairSampler, 1),
    "margin": Recipe(paper.PaperEncoder, paper.MaxMargin, paper.CurriculumSampler, 2),
}


class ItemTrainer(NeuralTrainer[TrainingGraph]):
    objective: ItemObjective
    continued_steps = 1 / 6

    def __init__(self, name: str, job: Job, runtime: Runtime) -> None:
        super().__init__(name, job, runtime)
        histories, settings = job.final.histories, job.settings.item_recipe
        self.settings, self._recipe = settings, _RECIPES[settings.loss]
        self._ray_address = None if runtime.rank else settings.ray_address
        if self._ray_address:
            with ray_runner(self._ray_address):
                pass  # A cluster that can't be used is reported now, and not after all the training.
        texts = embed_texts(job.items, settings.text_model, runtime) if settings.text_model else None
        features = ItemFeatures.of(Catalogue(job.catalogue), Featuriser.load(job.catalogue), job.items, texts)
        contexts = features.genre_count + 1 if name == "multisage" else 0
        self._content = features.content
        self._builder = GraphBuilder(
            features, histories, bool(contexts), settings, job.settings.sampler, runtime
        )
        self._generator = runtime.generator(self._builder.device)
        encoder = self._recipe.encoder(features, self._builder.id_count, settings, contexts)
        self.objective = self._recipe.objective(encoder, settings, contexts, runtime.matmul_dtype)
        self.objective.to(runtime.device)
        steps = self._recipe.step_factor * max(40, round(3.5 * len(histories.weights) ** (1 / 3)))
        self.schedule = Schedule(settings.steps or steps, settings.learning_rate, network_share=0.5, checks=6)

    def graph_of(self, histories: Histories) -> TrainingGraph:
        return self._builder.build(histories)

    def batches(self, graph: TrainingGraph, steps_done: int) -> Iterator[PairBatch]:
        sampler, steps = (
            self._recipe.sampler(graph, self.settings, self._builder.generator()),
            self.schedule.steps,
        )
        if self._builder.device == self.runtime.device:
            return sampler.batches(self._generator, steps, steps_done)
        seeds = torch.randint(2**62, (_PRODUCERS,), generator=self._generator).tolist()
        generators = (torch.Generator().manual_seed(seed) for seed in seeds)
        producers = [sampler.batches(generator, steps, steps_done, _PRODUCERS) for generator in generators]
        return prefetched(producers, self.runtime.device)

    def validation(self, graph: TrainingGraph, questions: Questions) -> Callable[[], float]:
        """Asks with the last item of each past. To be quick, it embeds only a part of the catalogue."""
        popular = (
            graph.items.degrees[-1].argsort(descending=True, stable=True)[:_VALIDATED_AGAINST].cpu().numpy()
        )
        lasts, wanted = questions.pasts.values[questions.pasts.offsets[1:] - 1], questions.wanted
        rows = np.unique(np.concatenate([popular, lasts, wanted.values]))
        seeds = Ragged(np.arange(len(lasts) + 1), rows.searchsorted(lasts))
        asked = Questions(questions.users, seeds, Ragged(wanted.offsets, rows.searchsorted(wanted.values)))
        items = torch.tensor(rows, device=self._builder.device)
        block = graph.items.block(items, self.settings.layers)
        parts = graph.features.inputs(block.inputs), block.hops, graph.items.popularity(items)
        inputs, hops, popularity = moved(parts, self.runtime.device)

        def score() -> float:
            encoder = self.objective.encoder
            states = encoder(inputs, hops)
            queries = self._logit_queries(encoder.as_query(states[self.runtime.tensor(seeds.values)]))
            return validation_ndcg(
                queries, torch.column_stack([encoder.as_result(states), popularity]), asked
            )

        return score

    def learned(self, graph: TrainingGraph, is_trial: bool) -> Learned:
        objective, device = self.objective, self._builder.device
        queries, results = moved(self._embed(graph, None if is_trial else self._ray_address), device)
        vectors = torch.column_stack(
            [results, graph.items.popularity(torch.arange(len(results), device=device))]
        )
        strength = float(self.settings.count_evidence)
        tables = evidence.links(graph.counts, self._logit_queries(queries), vectors, strength)
        tables["queries"] = queries.contiguous().cpu().numpy()
        tables["weights"] = np.array([SHARPNESS, float(objective.popularity_weight)], np.float32)
        if objective.mask_scales.num_embeddings:
            tables |= self._masks(graph)
        example = {"features": torch.arange(3), "weights": torch.ones(3)}
        network = None if is_trial else to_onnx(NewItemEncoder(objective.encoder), example, {*example})
        learned = Learned.of_graph("items", vectors.cpu().numpy(), self.curve, tables, network)
        return replace(learned, content=self._content)

    def _logit_queries(self, queries: Tensor) -> Tensor:
        """From unit [n, d] to [n, d + 1], whose products with the published vectors are logits."""
        weight = self.objective.popularity_weight.to(queries.device)
        return torch.column_stack([SHARPNESS * queries, weight.expand(len(queries))])

    def _embed(self, graph: TrainingGraph, ray_address: str | None) -> tuple[Tensor, Tensor]:
        encoder, tables = self.objective.encoder, (graph.features, graph.items)
        if not ray_address:
            return embed_all(encoder, *tables)
        with ray_runner(ray_address) as run_stage:
            return embed_all(encoder.cpu(), *moved(tables, CPU), run_stage)

    def _masks(self, graph: TrainingGraph) -> dict[str, Array]:
        """A rare genre's mask rests on few pairs, so it is drawn back towards changing nothing."""
        scales, shifts = self.objective.mask_scales.weight.cpu(), self.objective.mask_shifts.weight.cpu()
        contexts, degrees = graph.items.contexts.of_item.cpu(), graph.items.degrees[-1].cpu()
        shares = torch.bincount(contexts.view(-1), degrees.repeat_interleave(contexts.shape[1]), len(scales))
        trust = (shares / (shares + _HALF_TRUSTED_SHARE * degrees.sum()))[:, None]
        return {
            "mask_scales": (1 + trust * (scales.relu() - 1))[1:].numpy(),
            "mask_shifts": (trust * shifts)[1:].numpy(),
        }
