"""The approximate index behind the real query path, on the benchmark's made-up catalogue."""

import numpy as np
import pytest

from benchmarks import synthetic_catalogue
from sagerec_index.schema.requests import ContextQuery

SIZE = 20_000


@pytest.fixture(scope="module")
def recommenders(tmp_path_factory):
    kinds = ("exact", "approximate")
    return [synthetic_catalogue.draft(tmp_path_factory.mktemp(kind), SIZE, kind).open() for kind in kinds]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"likeness": 0},
        {"likeness": 1},
        {"genre": ["Tight 30"]},
        {"genre_mask": ["Loose 30"]},
        {"genre_mask": ["Tight 30", "Loose 10"]},
        {"genre_mask": ["Tight 0.5"], "strict": False},
        {"not_genre": ["Tight 30"]},
        {"year_from": 2010},
        {"exclude": [*range(0, SIZE, 20)]},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_approximate_lists_agree_with_exact_ones(recommenders, options):
    queries = [ContextQuery(**{"movie_id": id, "genre_mask": []} | options) for id in range(100)]
    exact, approximate = ([recommender.rank(query).rows for query in queries] for recommender in recommenders)
    assert {len(rows) for rows in approximate} == {10}
    assert np.mean([np.isin(true, found) for true, found in zip(exact, approximate, strict=True)]) >= 0.95
