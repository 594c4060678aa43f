"""Fits a ranker to replayed visits: a softmax over each visit's candidates, by Adam."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sagerec_index.query.ranker import Ranker
from sagerec_index.schema.manifest import ORDERS_MODEL, REPEATS_MODEL, Model
from sagerec_index.scorers.interface import Question
from sagerec_index.version.arrays import Array, Ragged, offsets_of
from sagerec_training.evaluation.metrics import per_person, ranking_metrics
from sagerec_training.models.interface import Learned

_MIN_PEOPLE = 30
_MIN_SHARE_OF_REPEATS = 0.02
_K = 10
_UNITS = 32
_VISITS_IN_A_BATCH = 64
_STEPS, _FINAL_STEPS, _BATCHES = 240, 120, 16  # with more batches, the steps grow by the root
_LEARNING_RATE = 0.02
# The pull towards the prior is (_EVIDENCE_UNIT / evidence) ** _EVIDENCE_POWER, so little data changes little.
_EVIDENCE_UNIT, _EVIDENCE_POWER = 100, 1.6
_CHECKED_SHARE = 0.2
_SAMPLED_ROWS = 100_000


class Example(NamedTuple):
    """One question of one visit, with the signals of its candidates."""

    user: int
    signals: tuple[str, ...]
    inputs: Array
    """[signals, candidates]"""
    is_wanted: Array
    """[candidates]"""
    wanted: int
    """How many items were right, among the candidates or not."""


@dataclass(frozen=True)
class Examples:
    """Many examples as one table."""

    signals: Sequence[str]
    inputs: Array
    """[signals, rows]"""
    is_wanted: Ragged
    users: Array
    wanted: Array

    @classmethod
    def of(cls, examples: Sequence[Example], signals: Sequence[str]) -> Self:
        offsets = offsets_of(np.array([len(example.is_wanted) for example in examples]))
        inputs, place_of = (
            np.zeros((len(signals) + 1, offsets[-1]), np.float32),
            {s: n for n, s in enumerate(signals)},
        )
        places = {
            names: [place_of.get(name, -1) for name in names] for names in {e.signals for e in examples}
        }
        for example, start, end in zip(examples, offsets, offsets[1:], strict=False):
            inputs[places[example.signals], start:end] = example.inputs
        users, wanted = np.array([(example.user, example.wanted) for example in examples]).T
        return cls(
            signals,
            inputs[:-1],
            Ragged(offsets, np.concatenate([e.is_wanted for e in examples])),
            users,
            wanted,
        )

    def weighted(self, weights: Mapping[str, float]) -> Array:
        """[rows]: a sum of some signals."""
        sums: Array = np.array([weights.get(name, 0) for name in self.signals], np.float32) @ self.inputs
        return sums

    def top(self, scores: Array) -> Array:
        """[examples, K]: the rows with the highest `scores` [rows], or -1 past the end of a short list."""
        padded = np.where(self._padding < 0, np.inf, -scores[self._padding])
        best = np.argpartition(padded, _K - 1, axis=1)[:, :_K]
        best = np.take_along_axis(best, np.take_along_axis(padded, best, 1).argsort(1), 1)
        return np.take_along_axis(self._padding, best, 1)

    def ndcg(self, scores: Array) -> Array:
        """[people]"""
        top = self.top(scores)
        return per_person(
            self.users, ranking_metrics(self.is_wanted.values[top] & (top >= 0), self.wanted)["ndcg"]
        )

    @cached_property
    def _padding(self) -> Array:
        lengths, starts = self.is_wanted.lengths[:, None], self.is_wanted.offsets[:-1, None]
        steps = np.arange(max(_K, lengths.max()))
        return np.where(steps < lengths, starts + steps, -1)


class RankerTrainer:
    """Like any model, a ranker is first tried without the test people's visits, and then takes them in.

    It starts from the `prior` weights of some signals, and keeps them where there is little to learn from.
    """

    def __init__(self, prior: Mapping[str, float], seed: int) -> None:
        self._prior, self._rng = prior, np.random.default_rng(seed)
        self._network: _Network | None = None

    def trial(self, examples: Sequence[Example]) -> Ranker:
        """Falls back on the prior or on a single signal, if that is better for people it wasn't fitted on."""
        examples = [example for example in examples if example.is_wanted.any()]
        people = self._rng.permutation(sorted({example.user for example in examples})).tolist()
        if len(people) < _MIN_PEOPLE:
            return Ranker.linear(self._prior)
        checked = set(people[: int(_CHECKED_SHARE * len(people))])
        fitted = [example for example in examples if example.user not in checked]
        # In the order of serving, which then copies each model's signals as one block.
        kinds = sorted({example.signals for example in fitted}, key=lambda names: (-len(names), names))
        signals = list(dict.fromkeys(name for names in kinds for name in names))
        network = _Network(
            Examples.of(fitted[:: 1 + len(fitted) // 500], signals), _UNITS, self._prior, self._rng
        )
        network.fit(fitted, _STEPS, _LEARNING_RATE)

        sample = Examples.of(fitted[:: 1 + len(fitted) // 1000], signals)
        check = Examples.of([example for example in examples if example.user in checked], signals)
        simple = self._best_simple(sample)
        gains, own_gains = (
            part.ndcg(network.ranker().logits(part.inputs)) - part.ndcg(part.weighted(simple))
            for part in (check, sample)
        )
        # Few people are checked, so a small loss counts only if those that it was fitted on show one too.
        if gains.mean() < (0 if own_gains.mean() < 0 else -_margin(gains)):
            if simple is self._prior:
                return Ranker.linear(self._prior)
            single = replace(sample, signals=list(simple), inputs=sample.weighted(simple)[None])
            network = _Network(single, 0, simple, self._rng)
            network.fit(fitted, _FINAL_STEPS, 5 * _LEARNING_RATE)  # only its scale is to be found
        self._network = network
        return network.ranker()

    def final(self, examples: Sequence[Example]) -> Ranker:
        if self._network is None:
            return Ranker.linear(self._prior)
        self._network.fit(
            [example for example in examples if example.is_wanted.any()], _FINAL_STEPS, _LEARNING_RATE / 2
        )
        return self._network.ranker()

    def _best_simple(self, sample: Examples) -> Mapping[str, float]:
        """The best of many signals may only be lucky, so it must clearly beat the prior."""
        alone = {
            name: sample.ndcg(values) for name, values in zip(sample.signals, sample.inputs, strict=True)
        }
        best = max(alone, key=lambda name: alone[name].mean())
        gains = alone[best] - sample.ndcg(sample.weighted(self._prior))
        return {best: 1} if gains.mean() > _margin(gains) else self._prior


def _margin(gains: Array) -> float:
    """Two standard errors of their mean."""
    return float(2 * gains.std() / np.sqrt(len(gains)))


def priors(models: Mapping[str, Model], timed: bool) -> dict[Question, dict[str, float]]:
    """For each question that this data asks, weights that are sensible on most sites."""
    graphs = {model.task: f"{model.name}.logit" for model in models.values() if model.task}
    of_item = {graphs["items"]: 1.0}
    of_person = dict.fromkeys(graphs.values(), 1 / len(graphs)) | {"ease.all": 0.3, "trend.blend": 0.2}
    if not timed:  # the item model stands for the latest items, and here there are none
        of_person = dict.fromkeys(graphs.values(), 0.5) | {
            graphs["items"]: 0.05,
            "ease.all": 1,
            "knn.all": 0.1,
        }
    found: dict[Question, dict[str, float]] = {
        "similar": of_item,
        "cold": of_item | {"trend.blend": 0.4, "content.likeness": 0.5},
        "recommend": of_person,
    }
    if models[REPEATS_MODEL].facts["share of repeats"] >= _MIN_SHARE_OF_REPEATS:
        found["repeat"] = of_person | {f"{REPEATS_MODEL}.times": 1, f"{REPEATS_MODEL}.lately": 1}
    if ORDERS_MODEL in models:
        found["basket"] = {graphs["items"]: 0.5, f"{ORDERS_MODEL}.all": 1}
    return found


def learned_rankers(rankers: Mapping[Question, Ranker]) -> Learned:
    """From the ranker of each question."""
    tables = {
        name: table for question, ranker in rankers.items() for name, table in ranker.tables(question).items()
    }
    return Learned(None, tables, {"signals": {question: list(r.signals) for question, r in rankers.items()}})


def losses_without(ranker: Ranker, examples: Examples) -> dict[str, float]:
    """The share of NDCG that is lost when a group of signals no longer tells a visit's candidates apart."""
    whole, lists = examples.ndcg(ranker.logits(examples.inputs)).mean(), examples.is_wanted
    losses = {}
    for group in {name.partition(".")[0] for name in ranker.signals} - {"query"}:
        inputs, blanked = examples.inputs.copy(), [name.startswith(f"{group}.") for name in ranker.signals]
        means = np.add.reduceat(inputs[blanked], lists.offsets[:-1], axis=1) / lists.lengths
        inputs[blanked] = means.repeat(lists.lengths, axis=1)
        losses[group] = round(float(1 - examples.ndcg(ranker.logits(inputs)).mean() / (whole or 1)), 3)
    return dict(sorted(losses.items(), key=lambda pair: (-pair[1], pair[0])))


class _Batch(NamedTuple):
    inputs: Array
    """[signals + 1, rows]: standardised, and ending in ones."""
    lists: Ragged
    """Each row's share of the loss, which adds up to 1 over an average batch."""
    totals: Array
    """[visits]: the sums of those."""


class _Network:
    """A `Ranker` in training, over standardised signals."""

    def __init__(
        self, sample: Examples, units: int, prior: Mapping[str, float], rng: np.random.Generator
    ) -> None:
        self._signals, self._rng = sample.signals, rng
        inputs = sample.inputs[:, :: 1 + sample.inputs.shape[1] // _SAMPLED_ROWS]
        self._limits = np.stack([sample.inputs.min(1), sample.inputs.max(1)])[:, :, None]
        self._means, deviations = inputs.mean(1, keepdims=True), inputs.std(1, keepdims=True)
        self._scales = np.where(deviations > 1e-4, 1 / deviations.clip(0.1), 0).astype(np.float32)
        self._weights = rng.standard_normal((1 + units, len(inputs) + 1), np.float32) * (
            0.5 * len(inputs) ** -0.5
        )
        self._prior = np.zeros_like(self._weights)
        self._prior[0, :-1] = [prior.get(name, 0) for name in sample.signals] * deviations[:, 0].clip(0.1)
        self._weights[0] = self._prior[0]
        self._output = rng.standard_normal(units, np.float32) * 0.05

    def ranker(self) -> Ranker:
        weights = self._weights[:, :-1] * self._scales.T
        return Ranker(
            self._signals,
            self._limits,
            np.hstack([weights, self._weights[:, -1:] - weights @ self._means]),
            self._output.copy(),
        )

    def fit(self, examples: Sequence[Example], steps: int, learning_rate: float) -> None:
        # Further hits of one person tell less and less.
        hits = np.bincount([e.user for e in examples], [np.count_nonzero(e.is_wanted) for e in examples])
        batches, decay = (
            self._batches(examples),
            float(_EVIDENCE_UNIT / np.sqrt(hits).sum()) ** _EVIDENCE_POWER,
        )
        parameters, steps = (
            (self._weights, self._output),
            round(steps * max(1, len(batches) / _BATCHES) ** 0.5),
        )
        moments = [(np.zeros_like(values), np.zeros_like(values)) for values in parameters]
        turns = np.concatenate(
            [self._rng.permutation(len(batches)) for _ in range(1 + steps // len(batches))]
        )
        for step, turn in enumerate(turns[:steps].tolist(), 1):
            rate = learning_rate * min(step / 10, (1 + np.cos(np.pi * step / steps)) / 2)
            for values, prior, gradient, (mean, square) in zip(
                parameters, (self._prior, 0), self._gradients(batches[turn]), moments, strict=True
            ):
                gradient += decay * (values - prior)
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                values -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)

    def _gradients(self, batch: _Batch) -> tuple[Array, Array]:
        starts, lengths = batch.lists.offsets[:-1], batch.lists.lengths
        sums = self._weights @ batch.inputs
        hidden = np.maximum(sums[1:], 0, out=sums[1:])
        logits = sums[0] + self._output @ hidden
        odds = np.exp(logits - np.maximum.reduceat(logits, starts).repeat(lengths))
        errors = odds * (batch.totals / np.add.reduceat(odds, starts)).repeat(lengths) - batch.lists.values
        of_output = hidden @ errors
        np.multiply(hidden > 0, errors, out=hidden)
        sums[0] = errors
        of_weights = sums @ batch.inputs.T
        of_weights[1:] *= self._output[:, None]
        return of_weights, of_output

    def _batches(self, examples: Sequence[Example]) -> list[_Batch]:
        """A person's visits share a weight that grows with the root of their number."""
        users = np.array([example.user for example in examples])
        weights = np.bincount(users)[users] ** -0.5
        count = -(-len(examples) // _VISITS_IN_A_BATCH)
        weights *= count / weights.sum()
        batches = []
        for chosen in np.array_split(self._rng.permutation(len(examples)), count):
            table = Examples.of([examples[number] for number in chosen.tolist()], self._signals)
            inputs = np.ones((len(self._signals) + 1, table.inputs.shape[1]), np.float32)
            inputs[:-1] = (table.inputs.clip(*self._limits) - self._means) * self._scales
            hits, totals = table.is_wanted, weights[chosen].astype(np.float32)
            shares = (totals / np.add.reduceat(hits.values, hits.offsets[:-1], dtype=np.float32)).repeat(
                hits.lengths
            )
            batches.append(_Batch(inputs, Ragged(hits.offsets, shares * hits.values), totals))
        return batches
