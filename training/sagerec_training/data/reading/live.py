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
    """Any of `title`, `genres`, `tags`, `description` and `year`. They fill what the files leave blank."""
    added: bool = False
    """Whether the item stays when no file and no event names it."""


@dataclass(frozen=True)
class LiveData:
    events: Iterable[Sequence[LoggedEvent]] = ()
    """The log up to `position`, in batches of any size. It is gone through once."""
    position: int = 0
    merges: Mapping[str, str] = field(default_factory=dict)
    """For each merged id, the user who gets its rows of the files. `events` have their final users."""
    items: Sequence[LiveItem] = ()
    erased_at: Callable[[Sequence[str]], Mapping[str, int]] | None = None
    """Picks the erased people among some user ids, with their latest erasure in microseconds since 1970."""
