"""Turns what the models learned into a version's files. Uses FAISS, so it runs where torch is not loaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np

from sagerec_index.ann.index import build_index
from sagerec_index.query.context import Past, Subject, context_of
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.manifest import FORMAT, Contents, Manifest
from sagerec_index.schema.requests import DEFAULT_LIKENESS
from sagerec_index.scorers.vector import VectorScores
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array, Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Featuriser
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import INDEX, folder_of
from sagerec_index.version.series import Series
from sagerec_index.version.version import Version
from sagerec_training.data.dataset import Dataset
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

    def with_contents(self, **changes: object) -> "Draft":
        return Draft(self.folder, self.contents.model_copy(update=changes))


def write_catalogue(folder: Path, dataset: Dataset) -> None:
    Catalogue.write(folder, dataset.item_ids, dataset.items)
    Featuriser.fit(Catalogue(folder)).save(folder)


def assemble(
    folder: Path,
    dataset: Dataset,
    events: Ragged,
    models: Mapping[str, Learned],
    index_kind: str = "auto",
    is_trial: bool = False,
) -> Draft:
    """Completes a folder that holds the catalogue. A trial does without what only people read."""
    Interactions.write(folder, dataset.user_ids, events, dataset.timed, len(dataset.item_ids), dataset.rules)
    name, item_model = next((name, learned) for name, learned in models.items() if learned.task == "items")
    content, tables = item_model.content, item_model.tables
    assert content
    interactions, links = Interactions(folder), Ragged(tables["link_offsets"], tables["link_rows"])
    Series.write(folder, dataset.items.titles, links, interactions)
    arrays.save(folder, "genre_basis", content.genre_basis)
    arrays.save(folder, "detail_basis", content.detail_basis)
    arrays.save(folder, "content_width", np.array(content.vectors.shape[1:]))
    for model, learned in models.items():
        learned.save(folder_of(folder, model), content)

    rows, points = np.empty(0, np.int64), np.empty((0, 2), np.float32)
    if is_trial:
        Catalogue.make_all_available(folder)
    else:
        rows, popularity_column = most_taken(interactions.popularity), item_model.vectors.shape[1] - 1
        points = item_map(
            np.delete(arrays.load(folder_of(folder, name), "vectors")[rows], popularity_column, axis=1)
        )
    arrays.save(folder, "map_rows", rows)
    arrays.save(folder, "map_points", points)

    described = {name: learned.described(name) for name, learned in models.items()}
    facts = {"device": item_model.facts.get("device", "cpu"), "log_position": dataset.log_position}
    contents = Contents(data=dataset.summary(), settings={}, models=described, **facts)
    return _with_indexes(Draft(folder, contents), index_kind, is_trial)


def _with_indexes(draft: Draft, kind: str, is_trial: bool) -> Draft:
    recommender, models = draft.open(), dict(draft.contents.models)
    members = recommender.version.catalogue.genre_members
    for model in recommender.version.graph_models.values():
        sampler = partial(sample_queries, recommender, model.name)
        folder, on_gpu = folder_of(draft.folder, model.name), draft.contents.device != "cpu"
        report = build_index(folder, INDEX, model.vectors, members, sampler, kind, on_gpu, is_trial)
        models[model.name] = model.described.model_copy(update={"index": report})
    return draft.with_contents(models=models)


def sample_queries(
    recommender: Recommender, model: str, count: int, genre: int | None, likeness: float | None = None
) -> Array:
    """Query vectors [count, columns] as requests produce them, for calibrating an approximate index."""
    rng, version = np.random.default_rng(0 if genre is None else genre + 1), recommender.version
    if version.models[model].described.task == "items":
        asked = [
            (Subject(row), Past()) for row in rng.integers(recommender.catalogue.size, size=count).tolist()
        ]
    else:
        users = rng.choice(version.interactions.takers.values, count).tolist()
        asked = [(Subject(), Past(user, version.interactions.events[user])) for user in users]
    vectors = []
    for subject, past in asked:
        context = context_of(version, recommender.activity.state, subject, past, has_baskets=False)
        context.model, context.mask = model, {} if genre is None else {genre: 1.0}
        context.likeness = (
            rng.choice([0, DEFAULT_LIKENESS, DEFAULT_LIKENESS, 1]) if likeness is None else likeness
        )
        scores = recommender.scorers[model].scores(context)
        assert isinstance(scores, VectorScores)
        vectors.append(scores.vector)
    return np.stack(vectors)
