"""What every served model does: for a query's context, it proposes candidates and scores rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from sagerec_index.live.activity import SiteState
from sagerec_index.live.items import LiveItems
from sagerec_index.query.eligible import Eligible
from sagerec_index.query.filters import Mask
from sagerec_index.version.arrays import Array
from sagerec_index.version.models import ModelFiles
from sagerec_index.version.neighbours import View
from sagerec_index.version.version import Version

Question = Literal["similar", "cold", "recommend", "repeat", "basket", "trending"]
"""What is asked. `cold` is `similar` for an item that nobody had taken when the models were trained, and
`repeat` is a recommendation that may hold what the person has taken before."""

Signals = dict[str | tuple[str, ...], Array | float]
"""What the ranker learns from, by name: a number for each row, or one for all. Several names may share an
array [names, rows], which is quicker."""

CANDIDATES = 30


class OwnItems(NamedTuple):
    """What a person has liked, each item once, with the one that they took last at the end."""

    rows: Array
    event_items: Array
    """[events]: for each liked event, its item's place in `rows`."""
    ages: Array
    """[events]: in seconds of the site's clock."""
    visits: Array
    """[events]: the number of each one's visit, counted from 0."""


@dataclass(slots=True)
class QueryContext:
    """What a query says of the item or the person asking, as rows of the catalogue."""

    question: Question
    model: str
    """The one that answers alone, and whose order goes on past the ranker's candidates."""
    site: SiteState
    seeds: View
    """What the item model moves towards. The weights add up to 1."""
    views: dict[str, View]
    """Ever shorter ends of the history, longest first. Empty for a stranger."""
    barred: Array
    """Rows that are never results, in ascending order."""
    named: list[int] = field(default_factory=list)
    """The seeds that the request itself gave. Only these may be named in an explanation."""
    seen: str = "exclude"
    own: OwnItems | None = None
    user: int | None = None
    """The person's row in the version."""
    stored: Array | None = None
    """What the version's models know the user to have liked, where that is no longer all of `own`."""
    liked: list[int] = field(default_factory=list)
    unliked: list[int] = field(default_factory=list)
    mask: Mask = field(default_factory=dict)
    strict: bool = True
    likeness: float = 0

    @property
    def is_for_item(self) -> bool:
        return self.question in ("similar", "cold")

    @property
    def crowd(self) -> float:
        """How much it counts what people take next: in full up to likeness 0.5, and not at all at 1."""
        return min(1.0, 2 * (1 - self.likeness)) if self.views else 1.0


class Scores(ABC):
    """One model's view of one query."""

    @abstractmethod
    def best(self, eligible: Eligible, count: int) -> Array:
        """Up to `count` eligible rows that aren't barred, best first. Fewer mean that it knows no others."""

    @abstractmethod
    def of(self, rows: Array) -> Array:
        """[rows]: the logits that the model ranks by when it answers alone."""

    @abstractmethod
    def signals(self, rows: Array) -> Signals: ...

    def candidates(self, eligible: Eligible) -> list[Array]:
        """Lists of eligible rows for the ranker. They may repeat a row, or hold a barred one."""
        return [self.best(eligible, CANDIDATES)]

    def steering(self, rows: Array) -> Array | None:
        """[rows]: what likeness, masks and dislikes add to the ranker's logits."""
        return None


class SignalSource(Protocol):
    """A scorer, or several that answer as one."""

    name: str

    def scores(self, context: QueryContext) -> Scores | None: ...


class Scorer(ABC):
    """Serves one model of one version. Threads share it."""

    per_person: ClassVar[tuple[str, ...]] = ()
    """The model's tables that have a row for each user. Erasure takes the person out of these."""

    def __init__(self, files: ModelFiles, version: Version, items: LiveItems) -> None:
        self.name, self.files, self.version, self.items = files.name, files, version, items

    @classmethod
    def together(cls, scorers: Sequence[Self]) -> Sequence[SignalSource]:
        """What the ranker asks in place of these scorers of one kind."""
        return scorers

    @abstractmethod
    def scores(self, context: QueryContext) -> Scores | None:
        """None where the model has nothing to go on."""

    def warm_up(self, site: SiteState) -> None:  # noqa: B027 (most have nothing to do)
        """Does ahead of time what the first query with this `site` would otherwise wait for."""
