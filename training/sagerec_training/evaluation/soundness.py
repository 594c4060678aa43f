"""Whether a version can be served at all. Nothing overrides this."""

from collections.abc import Iterator

import numpy as np

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Query, RecommendQuery, SimilarQuery
from sagerec_index.version.arrays import Array
from sagerec_training.run.assemble import Draft

_PROBES = 20
_K = 10
_ROWS_AT_A_TIME = 2**14


def flaws_of(draft: Draft) -> list[str]:
    recommender = draft.open()
    flaws = [
        f"{model.name}'s {name} are not finite"
        for model in recommender.version.models.values()
        for name, table in model.tables.items()
        if not _is_finite(table)
    ]
    return flaws or list(dict.fromkeys(_bad_answers(recommender)))


def _is_finite(table: Array) -> bool:
    blocks = range(0, len(table), _ROWS_AT_A_TIME)
    return all(np.isfinite(table[start : start + _ROWS_AT_A_TIME]).all() for start in blocks)


def _bad_answers(recommender: Recommender) -> Iterator[str]:
    for query in _probes(recommender):
        ranking = recommender.rank(query.model_copy(update={"explain": True}))  # which keeps the context
        assert ranking.context
        is_eligible = recommender.items.select(query, None).eligible.mask
        eligible = int(is_eligible.sum() - is_eligible[ranking.context.barred].sum())
        if len(set(ranking.rows)) < min(_K, eligible):
            yield f"{ranking.model} answers with short lists"
        if not np.isfinite(ranking.logits).all():
            yield f"{ranking.model} answers with scores that are not finite"


def _probes(recommender: Recommender) -> Iterator[Query]:
    """Queries that reach every model, for items and people from all over the data."""
    items, people = recommender.version.catalogue.ids, recommender.version.interactions
    for row in _spread(len(items)):
        yield SimilarQuery(item_id=items[row], k=_K)
    for row in _spread(len(people.ids)):
        yield RecommendQuery(user_id=people.ids[row], k=_K)
        yield RecommendQuery(
            history=tuple(items[item] for item in people.events[row]["item"][-_K:].tolist()), k=_K
        )


def _spread(count: int) -> range:
    return range(0, count, max(1, count // _PROBES))
