"""A made-up catalogue of any size, with embeddings shaped like trained ones.

An item blends two topics, its genres and noise that is as long as its main topic, so clusters overlap.
Topic sizes and popularity are heavy-tailed. Genres named `Tight` follow the topics closely, and so lie far
from most items. Those named `Loose` are scattered over them.
"""

from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from sagerec_index.schema.manifest import REPEATS_MODEL, TREND_MODEL
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.events import plain_events
from sagerec_index.version.features import Featuriser
from sagerec_index.version.item_table import AttributeValues, ItemTable
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.content import content_of
from sagerec_training.models.interface import Job, Learned, trial_then_final
from sagerec_training.models.registry import counting_trainers
from sagerec_training.run.assemble import Draft, assemble, write_catalogue
from sagerec_training.settings import TrainSettings

PERCENTS = (30, 15, 10, 5, 3, 2, 1, 0.5, 0.2, 0.05)
GENRES = {f"{kind} {percent}": percent / 100 for kind in ("Tight", "Loose") for percent in PERCENTS}
_WIDTH = 128
_ITEMS_IN_A_TOPIC = 400
_TOPICS_IN_A_FAMILY = 25
_INTERACTIONS_FOR_AN_ITEM = 5
_WORDS = 50_000
_BRANDS = 2000
_BLOCK = 50_000


class World:
    """Item `n` has the id `str(n)`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._rng = rng = np.random.default_rng(0)
        topic_count = size // _ITEMS_IN_A_TOPIC + _TOPICS_IN_A_FAMILY
        self._families = rng.integers(topic_count // _TOPICS_IN_A_FAMILY, size=topic_count)
        odds = rng.lognormal(size=topic_count)
        self._topics, self._side_topics = rng.choice(topic_count, (2, size), p=odds / odds.sum())
        family_vectors = self._directions(topic_count)[self._families]
        self._topic_vectors = _unit(0.7 * family_vectors + self._directions(topic_count))
        self.genre_vectors = self._directions(len(GENRES))
        self._has_genre = np.column_stack([self._members(name, share) for name, share in GENRES.items()])

    def dataset(self) -> Dataset:
        rng, size, names = self._rng, self.size, list(GENRES)
        years = (2025 - np.abs(25 * self._trait(noise=1))).astype(int).clip(1900).tolist()
        words = ["".join(letters) for letters in rng.choice(list(ascii_lowercase), (_WORDS, 6)).tolist()]
        picks = zip((rng.zipf(1.2, (size, 3)) % _WORDS).tolist(), years, strict=True)
        titles = [f"{words[a]} {words[b]} {words[c]} ({year})" for (a, b, c), year in picks]
        genres = [
            [name for name, has in zip(names, own, strict=True) if has] for own in self._has_genre.tolist()
        ]
        odds, user_count = np.exp(1.8 * self._trait(noise=2)), size // 4
        taken = rng.choice(size, _INTERACTIONS_FOR_AN_ITEM * size, p=odds / odds.sum())
        users, taken = np.divmod(np.unique(rng.integers(user_count, size=len(taken)) * size + taken), size)
        columns = [[]] * size, [""] * size, np.array(years, np.int16), np.ones(size, bool), self._attributes()
        user_ids, item_ids = [f"u{n}" for n in range(user_count)], [str(n) for n in range(size)]
        events = plain_events(taken, np.zeros(len(taken), int), np.ones(len(taken)))
        return Dataset.of(user_ids, item_ids, ItemTable(titles, genres, *columns), users, events, timed=False)

    def _attributes(self) -> dict[str, AttributeValues]:
        """Prices follow the topics in part, and a tenth of the items are out of stock."""
        rng = np.random.default_rng(2)
        by_topic = rng.standard_normal(len(self._families))[self._topics]
        prices = np.exp(3 + 0.7 * by_topic + 0.7 * rng.standard_normal(self.size)).round(2)
        brands = rng.zipf(1.3, self.size) % _BRANDS
        return {
            "price": AttributeValues("number", prices.tolist()),
            "stock": AttributeValues("number", (rng.geometric(0.1, self.size) - 1.0).tolist()),
            "brand": AttributeValues("text", [f"Brand {number}" for number in brands.tolist()]),
        }

    def embed(self, items: Array) -> tuple[Array, Array]:
        """The item embeddings and the query embeddings of these items."""
        side_shares = self._rng.random((len(items), 1), np.float32)
        vectors = _unit(
            self._topic_vectors[self._topics[items]]
            + 0.8 * side_shares * self._topic_vectors[self._side_topics[items]]
            + 0.6 * _unit(self._has_genre[items].astype(np.float32) @ self.genre_vectors)
            + self._directions(len(items))
        )
        return vectors, _unit(vectors + 0.4 * self._directions(len(items)))

    def _directions(self, count: int) -> Array:
        """Unit vectors whose variance falls off along the axes."""
        spectrum = np.arange(4, _WIDTH + 4, dtype=np.float32) ** -0.5
        return _unit(self._rng.standard_normal((count, _WIDTH), np.float32) * spectrum)

    def _trait(self, noise: float) -> Array:
        """A standard normal number for each item, shared in part within topics and their families."""
        by_family, by_topic = self._rng.standard_normal((2, len(self._families)))
        shared = (0.8 * by_family[self._families] + 0.6 * by_topic)[self._topics]
        trait: Array = (shared + noise * self._rng.standard_normal(self.size)) / np.hypot(1, noise)
        return trait

    def _members(self, genre: str, share: float) -> Array:
        affinity = self._trait(noise=0.2 if genre.startswith("Tight") else 2)
        members: Array = affinity >= np.quantile(affinity, 1 - share)
        return members


def draft(folder: Path, size: int, index_kind: str = "auto") -> Draft:
    """Fills an empty folder with a version of `size` items."""
    world = World(size)
    data = world.dataset()
    write_catalogue(folder, data)
    catalogue = Catalogue(folder)
    content = content_of(catalogue, Featuriser.load(folder))
    job = Job(folder, data.items, None, TrainingData.of(data), TrainSettings())
    counting = {name: t for name, t in counting_trainers(job).items() if name in (TREND_MODEL, REPEATS_MODEL)}
    *_, counted = trial_then_final(counting, job)
    learned = replace(_learned(world, data, catalogue.genre_names), content=content)
    return assemble(folder, data, data.events, {"multisage": learned, **counted}, index_kind)


def _learned(world: World, data: Dataset, genre_names: list[str]) -> Learned:
    items = np.array([int(id) for id in data.item_ids])
    vectors, queries = (
        np.empty((world.size, _WIDTH + 1), np.float32),
        np.empty((world.size, _WIDTH), np.float32),
    )
    for start in range(0, world.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        vectors[block, :-1], queries[block] = world.embed(items[block])
    vectors[:, -1] = 0.1 * np.log1p(data.histories.degrees)
    links = Ragged.of([[]] * world.size)
    scales = np.random.default_rng(1).normal(1, 0.4, (len(GENRES), _WIDTH)).clip(0)
    tables = {
        "queries": queries,
        "weights": np.array([7, 5], np.float32),
        "link_offsets": links.offsets,
        "link_rows": links.values,
        "link_bonuses": np.empty(0, np.float32),
        "mask_scales": scales.astype(np.float32),
        "mask_shifts": 0.7 * world.genre_vectors[[list(GENRES).index(name) for name in genre_names]],
    }
    return Learned.of_graph("items", vectors, [], tables)


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit
