"""What a store has gathered while serving, which training reads together with the files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sagerec_index.schema.events import LoggedEvent

ItemValue = str | int | Sequence[str] | None


@dataclass(frozen=True)
class LiveItem:
    """An item that was added or edited live."""

    id: str
    fields: Mapping[str, ItemValue]
    """The edited ones among `title`, `genres`, `tags`, `description` and `year`."""
    replaced: Mapping[str, ItemValue] = field(default_factory=dict)
    """The catalogue's values at the time of the edit. A field yields once the catalogue has another."""
    added: bool = False
    """Whether the item stays when no file and no event names it."""


@dataclass(frozen=True)
class LiveData:
    events: Iterable[Sequence[LoggedEvent]] = ()
    """The log up to `position`, in batches of any size. It is gone through once."""
    position: int = 0
    merges: Mapping[str, str] = field(default_factory=dict)
    """For each merged id, the user whose events it has become. Chains are already followed to their end."""
    items: Sequence[LiveItem] = ()
    erased_at: Callable[[Sequence[str]], Mapping[str, int]] | None = None
    """Picks the erased people among some user ids, with their latest erasure in microseconds since 1970."""
