"""Computes content vectors: what makes two items alike, whoever took them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sagerec_index.version.arrays import Array
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.features import Bags, Featuriser, GenreContent, detail_columns

_MAX_GENRE_COLUMNS = 31
_DETAIL_COLUMNS = 32
_SAMPLED_ITEMS = 100_000


@dataclass(frozen=True)
class Content:
    genre_basis: Array
    detail_basis: Array
    """[features of tags and descriptions, detail columns], which places the items that are added later."""
    vectors: Array


def content_of(catalogue: Catalogue, featuriser: Featuriser, dense: Sequence[Array] = ()) -> Content:
    """`dense` are further vectors [items, columns], each at most 1 long."""
    genre_count = len(catalogue.genre_names)
    if genre_count <= _MAX_GENRE_COLUMNS:
        basis = np.eye(genre_count, dtype=np.float32)
    else:
        basis = main_axes(as_matrix(featuriser.genre_bags(catalogue.genres)), _MAX_GENRE_COLUMNS)
    genres = GenreContent(featuriser, basis).vectors(catalogue.genres)
    terms = [as_matrix(bags) for bags in featuriser.term_bags(catalogue.tags, catalogue.words)]
    if not (matrices := [*terms, *dense]):
        return Content(basis, np.empty((0, 0), np.float32), genres)
    axes = [main_axes(matrix, _DETAIL_COLUMNS) for matrix in matrices]
    reduced = np.hstack([matrix @ own for matrix, own in zip(matrices, axes, strict=True)])
    joint_axes = main_axes(reduced, _DETAIL_COLUMNS)
    parts = np.split(joint_axes, np.cumsum([own.shape[1] for own in axes]))
    of_terms = [own @ part for own, part in zip(axes[: len(terms)], parts, strict=False)]
    vectors = np.hstack([genres, detail_columns(reduced @ joint_axes)], dtype=np.float32)
    return Content(basis, np.vstack([joint_axes[:0], *of_terms]), vectors)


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
