"""Computes content vectors: what makes two items alike, whoever took them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sagerec_index.version.arrays import Array
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Bags, Featuriser, GenreContent

_MAX_GENRE_COLUMNS = 31
_DETAIL_COLUMNS = 32
_DETAIL_WEIGHT = 0.7
_SAMPLED_ITEMS = 100_000


@dataclass(frozen=True)
class Content:
    genre_basis: Array
    vectors: Array


def content_of(catalogue: Catalogue, featuriser: Featuriser, details: list[Bags | Array]) -> Content:
    """`details` are tags, description words and dense vectors, each at most 1 long for each item."""
    genre_count = len(catalogue.genre_names)
    if genre_count <= _MAX_GENRE_COLUMNS:
        basis = np.eye(genre_count, dtype=np.float32)
    else:
        basis = main_axes(as_matrix(featuriser.genre_bags(catalogue.genres)), _MAX_GENRE_COLUMNS)
    columns = [GenreContent(featuriser, basis).vectors(catalogue.genres)]
    if details:
        matrices = [as_matrix(part) if isinstance(part, Bags) else part for part in details]
        reduced = np.hstack([matrix @ main_axes(matrix, _DETAIL_COLUMNS) for matrix in matrices])
        joint = reduced @ main_axes(reduced, _DETAIL_COLUMNS)
        columns.append(_DETAIL_WEIGHT * joint / np.linalg.norm(joint, axis=1, keepdims=True).clip(0.5))
    return Content(basis, np.hstack(columns, dtype=np.float32))


def as_matrix(bags: Bags) -> sparse.csr_array:
    features = bags.features
    return sparse.csr_array((bags.weights, features.values, features.offsets), (len(features), bags.width))


def main_axes(matrix: Array | sparse.csr_array, count: int) -> Array:
    """The top right singular vectors, by seeded subspace iteration. Rows in hash order are a fair sample."""
    sample = matrix[:_SAMPLED_ITEMS]
    axes = np.random.default_rng(0).standard_normal((sample.shape[1], count + 8), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(sample.T @ (sample @ axes)).Q
    projected = sample @ axes
    rotation = np.linalg.eigh(projected.T @ projected).eigenvectors[:, ::-1][:, :count]
    return np.ascontiguousarray(axes @ rotation, np.float32)
