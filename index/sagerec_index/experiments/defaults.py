"""Other defaults for query options, as an experiment tries them and a promotion keeps them."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.requests import ContextQuery, Options, RecommendQuery, SimilarQuery, TrendingQuery

AnyQuery = TypeVar("AnyQuery", bound=Options)

OPTION_NAMES = [name for name in (*Options.model_fields, "seen") if name not in ("offset", "visitor_id")]


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON values."""
    for name in options:
        if name not in OPTION_NAMES:
            raise QueryError(name, f"no such option. The options are: {', '.join(OPTION_NAMES)}")
    try:
        return RecommendQuery.model_validate(options).model_dump(mode="json", include=set(options))
    except ValidationError as error:
        raise QueryError.of(error) from None


class OptionDefaults:
    """An option applies only to the kinds of query that it works for, so that it makes no request fail.

    A filter that reads `seed`, for example, is left out of /recommend. So is a model that the version lacks.
    """

    def __init__(self, recommender: Recommender, options: Mapping[str, Any]) -> None:
        self.unusable: list[QueryError] = []
        """Why, for each option that works for no kind of query."""
        self._by_kind: dict[type[Options], dict[str, Any]] = {}
        items = [item.id for item in recommender.search("", 1)] if options else []
        samples: list[SimilarQuery | RecommendQuery | TrendingQuery] = [
            *(SimilarQuery(item_id=id) for id in items),
            RecommendQuery(history=tuple(items)),
            TrendingQuery(),
        ]
        for name, given in options.items():
            value, errors = getattr(RecommendQuery.model_validate({name: given}), name), []
            takers = [sample for sample in samples if name in type(sample).model_fields]
            for sample in takers:
                try:
                    recommender.rank(sample.model_copy(update={name: value}))
                    self._by_kind.setdefault(type(sample), {})[name] = value
                except QueryError as error:
                    errors.append(error)
            self.unusable += errors[:1] if len(errors) == len(takers) else []
        self._by_kind[ContextQuery] = self.of(SimilarQuery)

    def of(self, kind: type[Options]) -> dict[str, Any]:
        return self._by_kind.get(kind, {})

    def applied(self, query: AnyQuery) -> AnyQuery:
        """What the request itself says is kept."""
        values = self._by_kind.get(type(query))
        return query.unless_set(**values) if values else query
