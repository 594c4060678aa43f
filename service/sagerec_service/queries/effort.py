"""Tells the queries that take a millisecond at most from those that may hold up other requests."""

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Query, RecommendQuery

_FEW = 100
_LARGE_CATALOGUE = 50_000


def is_light(query: Query, recommender: Recommender) -> bool:
    """Handing a query to a thread costs about as much as a light one does, so those run in the loop."""
    listed = len(query.exclude) + len(query.among or ()) + len(query.genre) + len(query.mask or ())
    is_large = recommender.catalogue.size >= _LARGE_CATALOGUE
    if isinstance(query, RecommendQuery):
        if query.user_id is not None or (is_large and "histories" in recommender.manifest.models):
            return False  # a stored history may be of any length, and a large network is slow to load
        listed += len(query.history) + len(query.like) + len(query.unlike)
    if query.k + query.offset > _FEW or listed > _FEW or query.diversity or query.explain:
        return False
    return not (is_large and _is_filtered(query))


def _is_filtered(query: Query) -> bool:
    """The first use of a filter goes through the whole catalogue."""
    has_years = query.year_from is not None or query.year_to is not None
    return bool(query.genre or query.mask or query.not_genre or has_years)
