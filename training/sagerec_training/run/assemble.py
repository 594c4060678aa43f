"""Turns what the models learned into a version's files. Uses FAISS, so it runs where torch is not loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from sagerec_index.ann.index import build_index
from sagerec_index.query.context import QueryContext
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.manifest import FORMAT, Contents, Manifest, Model, Task
from sagerec_index.schema.requests import DEFAULT_LIKENESS
from sagerec_index.scorers.vector import Space
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.series import Series
from sagerec_index.version.version import Version
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.histories import Histories
from sagerec_training.models.content import Content
from sagerec_training.models.interface import Learned
from sagerec_training.run.item_map import item_map, most_taken


@dataclass(frozen=True)
class Draft:
    """A version that is not sealed yet."""

    folder: Path
    contents: Contents

    def open(self) -> Recommender:
        unsealed = {"format": FORMAT, "version": "draft", "created": datetime.now(UTC), "files": {}}
        return Recommender(Version(self.folder, Manifest.model_validate(dict(self.contents) | unsealed)))

    def with_model(self, task: Task, **changes: object) -> "Draft":
        models = self.contents.models | {task: self.contents.models[task].model_copy(update=changes)}
        return Draft(self.folder, self.contents.model_copy(update={"models": models}))


def write_catalogue(folder: Path, dataset: Dataset) -> None:
    items = dataset.items
    Catalogue.write(folder, dataset.item_ids, items.titles, items.genres, items.tags)
    Featuriser.fit(Catalogue(folder)).save(folder)


def assemble(
    folder: Path,
    dataset: Dataset,
    histories: Histories,
    content: Content,
    models: Mapping[Task, Learned],
    index_kind: str = "auto",
    mapped: bool = True,
) -> Draft:
    """Completes a folder that holds the catalogue."""
    liked = histories.weights > 0
    Interactions.write(
        folder, dataset.user_ids, histories.items, liked, histories.timed, histories.item_count
    )
    tables = models["items"].tables
    audience, links = Interactions(folder), Ragged(tables["link_offsets"], tables["link_rows"])
    Series.write(folder, dataset.items.titles, links, audience)
    arrays.save(folder, "genre_basis", content.genre_basis)
    arrays.save(folder, "content_width", np.array(content.vectors.shape[1:]))
    for task, learned in models.items():
        learned.save_query_side(folder, task)
        Space.write_vectors(folder, task, learned.vectors, content.vectors)
    _write_map(folder, audience, models["items"].vectors.shape[1] - 1, mapped)
    described = {task: Model(name=learned.name, curve=learned.curve) for task, learned in models.items()}
    draft = Draft(folder, Contents(data=dataset.summary(), settings={}, models=described))
    return _with_indexes(draft, index_kind)


def _write_map(folder: Path, audience: Interactions, popularity_column: int, mapped: bool) -> None:
    rows, points = np.empty(0, np.int64), np.empty((0, 2), np.float32)
    if mapped:
        vectors = arrays.load(folder, "items.vectors")
        rows = most_taken(audience.popularity)
        points = item_map(np.delete(vectors[rows], popularity_column, axis=1))
    arrays.save(folder, "map_rows", rows)
    arrays.save(folder, "map_points", points)


def _with_indexes(draft: Draft, kind: str) -> Draft:
    recommender = draft.open()
    members = recommender.version.catalogue.genre_members
    for task, space in recommender.version.spaces.items():
        sampler = partial(_sample_queries, recommender, task)
        report = build_index(draft.folder, f"{task}_index", space.vectors, members, sampler, kind)
        draft = draft.with_model(task, index=report)
    return draft


def _sample_queries(
    recommender: Recommender, task: Task, count: int, genre: int | None, likeness: float | None = None
) -> Array:
    """Query vectors as requests produce them, for calibrating an approximate index."""
    rng = np.random.default_rng(0 if genre is None else genre + 1)
    audience, mask = recommender.version.interactions, {} if genre is None else {genre: 1.0}
    if task == "items":
        tastes = [
            QueryContext.of_item(row) for row in rng.integers(recommender.catalogue.size, size=count).tolist()
        ]
    else:
        tastes = []
        for user in rng.choice(np.flatnonzero(audience.seen.lengths), count).tolist():
            past = audience.seen[user].tolist()
            tastes.append(QueryContext({past[-1]: 1.0}, [], set(), task=task, user=user, sequence=past))
    likenesses = rng.choice(
        [0, DEFAULT_LIKENESS, DEFAULT_LIKENESS, 1] if likeness is None else [likeness], count
    ).tolist()
    return np.stack([recommender.intent(t, mask, n).vector for t, n in zip(tastes, likenesses, strict=True)])
