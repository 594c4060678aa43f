"""Everything that the item model knows of an item before it looks at the graph."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.arrays import Array, Ragged, unit_rows
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Bags, Featuriser
from sagerec_index.version.item_table import ItemTable
from sagerec_training.models.content import Content, content_of, main_axes
from sagerec_training.nn.bipartite import offsets_of, spans
from sagerec_training.nn.runtime import Runtime

_DENSE_COLUMNS = 64
_MAX_IDS = 200_000


class FeatureBatch(NamedTuple):
    """The features of some items: bags for `embedding_bag`, dense vectors, and id numbers."""

    features: Tensor
    weights: Tensor
    """Both [the bags' total size]."""
    starts: Tensor
    """[items]: where each bag starts."""
    dense: Tensor
    """[items, columns]"""
    ids: Tensor
    """[items]: 0 for an item too rare to have an id embedding."""


@dataclass(frozen=True)
class ItemFeatures:
    bags: Bags
    dense: Array
    """[items, columns]: from given vectors and a text model, which an item that is added later lacks."""
    genres: Ragged
    genre_count: int
    content: Content

    @classmethod
    def of(
        cls, catalogue: Catalogue, featuriser: Featuriser, table: ItemTable, text_vectors: Array | None
    ) -> Self:
        dense = [_principal(vectors) for vectors in (table.vectors, text_vectors) if vectors is not None]
        return cls(
            featuriser.bags_of(catalogue),
            np.hstack([np.empty((len(catalogue), 0), np.float32), *dense]),
            catalogue.genres,
            len(catalogue.genre_names),
            content_of(catalogue, featuriser, dense),
        )


class FeatureTable(NamedTuple):
    """Every item's `FeatureBatch`."""

    offsets: Tensor
    features: Tensor
    weights: Tensor
    dense: Tensor
    ids: Tensor

    @classmethod
    def of(cls, features: ItemFeatures, degrees: Array, device: torch.device) -> "FeatureTable":
        count = min(_MAX_IDS, int(np.count_nonzero(degrees)))
        ids = np.zeros(len(degrees), np.int64)
        ids[np.sort(np.argsort(-degrees, kind="stable")[:count])] = np.arange(1, count + 1)
        bags = features.bags
        columns = (
            bags.features.offsets,
            bags.features.values.astype(np.int64),
            bags.weights,
            features.dense,
            ids,
        )
        return cls(*(torch.tensor(column, device=device) for column in columns))

    def inputs(self, items: Tensor) -> FeatureBatch:
        starts = self.offsets[items]
        lengths = self.offsets[items + 1] - starts
        places = spans(starts, lengths)
        bags = self.features[places], self.weights[places], offsets_of(lengths)[:-1]
        return FeatureBatch(*bags, self.dense[items], self.ids[items])


def embed_texts(table: ItemTable, model_name: str, runtime: Runtime) -> Array:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise TrainingError('a text model needs the extra: pip install ".[text]"') from error
    try:
        model = SentenceTransformer(model_name, device=str(runtime.device))
    except (OSError, ValueError) as error:
        raise TrainingError(f"can't load the text model {model_name!r}: {error}") from error
    columns = zip(table.titles, table.descriptions, table.tags, strict=True)
    texts = [". ".join(filter(None, [title, about, ", ".join(tags[:10])])) for title, about, tags in columns]
    vectors: Array = np.asarray(model.encode(texts, batch_size=128, show_progress_bar=runtime.progress))
    vectors[[not text for text in texts]] = 0
    return vectors


def _principal(vectors: Array) -> Array:
    """Centred, reduced and of unit length. Items without a vector stay at zero."""
    known = np.count_nonzero(vectors, axis=1) > 0
    centred = (vectors - vectors[known].sum(0) / max(1, known.sum())) * known[:, None]
    reduced = centred @ main_axes(centred, _DENSE_COLUMNS)
    return unit_rows(reduced).astype(np.float32)
