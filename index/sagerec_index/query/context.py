"""What a request says about the person asking, as row numbers, and which model should answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.schema.manifest import Task
from sagerec_index.schema.requests import RecommendQuery
from sagerec_index.version.version import Version

_MAX_REMEMBERED = 200


@dataclass(slots=True)
class QueryContext:
    seeds: dict[int, float]
    """Items to move towards, with weights that add up to 1."""
    named: list[int]
    """The seeds that the request itself gave. Only these may be named in an explanation."""
    seen: set[int]
    unliked: list[int] = field(default_factory=list)
    task: Task = "items"
    user: int | None = None
    sequence: list[int] = field(default_factory=list)
    """The history for the sequence model."""
    extra: list[int] = field(default_factory=list)
    """Named seeds that the task's model doesn't take as input."""

    @classmethod
    def of_item(cls, row: int) -> "QueryContext":
        return cls({row: 1.0}, [row], {row})


class RowFinder:
    """Translates lists of ids, and notes those that are unknown or hidden."""

    def __init__(self, catalogue: LiveCatalogue) -> None:
        self._catalogue = catalogue
        self.ignored: dict[str, None] = {}

    def __call__(self, ids: Iterable[str]) -> list[int]:
        rows = []
        for id in ids:
            if (row := self._catalogue.row(id)) is None:
                self.ignored[id] = None
            else:
                rows.append(row)
        return rows


def of_person(version: Version, query: RecommendQuery, rows_of: RowFinder) -> QueryContext:
    history, like, unlike = rows_of(query.history), rows_of(query.like), rows_of(query.unlike)
    seen = {*history, *like, *unlike}
    user = None if query.user_id is None else version.interactions.ids.row(query.user_id)
    remembered: list[int] = []
    disliked = set(unlike)
    like = [row for row in dict.fromkeys(like) if row not in disliked]
    if user is not None:
        took, liked = version.interactions.seen[user], version.interactions.liked[user]
        seen.update(took.tolist())
        disliked.update(took[~liked].tolist())
        remembered = [row for row in took[liked].tolist() if row not in disliked]
    history = [row for row in history if row not in disliked]

    in_history = set(history)
    past = [row for row in remembered if row not in in_history] + history
    is_ordered = bool(history) or version.interactions.timed
    taste = QueryContext(
        _weigh(past[-_MAX_REMEMBERED:], is_ordered, like), [*history, *like], seen, unlike, user=user
    )
    _choose_model(version, taste, history, remembered, like)
    return taste


def _weigh(past: list[int], is_ordered: bool, like: list[int]) -> dict[int, float]:
    """Recent items weigh most. Likes, together, weigh as much as the whole past."""
    weights = {row: 1 / (len(past) - place) if is_ordered else 1 for place, row in enumerate(past)}
    share = (sum(weights.values()) or 1) / max(len(like), 1)
    for row in like:
        weights[row] = weights.get(row, 0) + share
    total = sum(weights.values())
    return {row: weight / total for row, weight in weights.items()}


def _choose_model(
    version: Version, taste: QueryContext, history: list[int], remembered: list[int], like: list[int]
) -> None:
    trained = [row for row in history if version.interactions.taken_by(row)]
    if "histories" in version.spaces and trained:
        taste.task, taste.sequence, taste.extra = "histories", trained, like
    elif "users" in version.spaces and remembered:
        taste.task, taste.extra = "users", taste.named
    elif "histories" in version.spaces and remembered and not history:
        taste.task, taste.sequence, taste.extra = "histories", remembered, like
