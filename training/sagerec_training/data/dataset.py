"""Training's input, in one canonical order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import orjson
from xxhash import xxh3_128

from sagerec_index.schema.events import EventRules
from sagerec_index.schema.manifest import DataSummary
from sagerec_index.version.arrays import Array, Ragged, offsets_of, scramble, sorted_with_places
from sagerec_index.version.events import EVENT, history_of
from sagerec_index.version.ids import Ids
from sagerec_index.version.item_table import ItemTable
from sagerec_training.data.histories import Histories


@dataclass(frozen=True)
class FilesSummary:
    """The files before any live data joins them, so that the gate can tell a truncated export."""

    fingerprint: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataset:
    """The same data gives the same `Dataset`, whatever order it came in."""

    user_ids: Ids
    item_ids: Ids
    items: ItemTable
    events: Ragged
    """Each user's `EVENT` records, oldest first."""
    timed: bool
    rules: EventRules = field(default_factory=EventRules)
    crawlers: Sequence[int] = ()
    """The rows of users with so many events that only their latest are trained on."""
    log_position: int = 0
    """Live events up to this position are among `events`."""
    files: FilesSummary = field(default_factory=FilesSummary)

    @classmethod
    def of(
        cls,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        items: ItemTable,
        users: Array,
        events: Array,
        timed: bool,
        *,
        rules: EventRules | None = None,
        crawlers: Sequence[int] = (),
        log_position: int = 0,
    ) -> "Dataset":
        """`users` [n], `crawlers` and the items of `events` [n] are positions in the id lists."""
        user_rows, user_order = Ids.of(user_ids)
        item_rows, item_order = Ids.of(item_ids)
        row_of_user = np.argsort(user_order).astype(np.int32)
        users, heavy = row_of_user[users], sorted(row_of_user[list(crawlers)].tolist())
        taken = np.argsort(item_order).astype(np.int32)[events["item"]]
        # Times often tie, and both row order and ids would leak something if they settled it.
        ties = scramble(scramble(user_rows.hashes)[users] ^ item_rows.hashes[taken])
        ties = ties >> 24 << 24 | events["kind"].astype(np.uint64) << 22 | _other_fields(events) >> 42
        order = _ordered(
            ties,
            *([np.unique(events["time"], return_inverse=True)[1]] if events["time"].any() else []),
            users,
        )
        events = events.take(order)
        events["item"] = taken[order]
        offsets = offsets_of(np.bincount(users, minlength=len(user_ids)))
        items, rules = items.take(item_order), rules or EventRules()
        return cls(user_rows, item_rows, items, Ragged(offsets, events), timed, rules, heavy, log_position)

    @cached_property
    def histories(self) -> Histories:
        return self.histories_of(self.events)

    def histories_of(self, events: Ragged) -> Histories:
        """What some of the events come to. The others sway nothing."""
        history = history_of(events.values, events.owners)
        items = Ragged(history.firsts.searchsorted(events.offsets), events.values["item"][history.firsts])
        times = events.values["time"][history.firsts] if self.timed else None
        return Histories(items, history.weights, times, len(self.item_ids))

    def summary(self) -> DataSummary:
        items, histories = self.items, self.histories
        texts = [items.titles, items.genres, items.tags, items.descriptions]
        attributes = {name: list(column) for name, column in sorted(items.attributes.items())}
        digest = xxh3_128(orjson.dumps([*texts, attributes, self.timed, self.rules.model_dump()]))
        for array in (
            *(self.user_ids.hashes, self.item_ids.hashes, self.events.offsets),
            *(self.events.values[name] for name in EVENT.names or ()),
            *(items.years, items.available, items.vectors),
        ):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        described = {
            "a title": items.titles,
            "a genre": items.genres,
            "a tag": items.tags,
            "a description": items.descriptions,
        }
        counts = {f"items with {name}": sum(map(bool, column)) for name, column in described.items()}
        counts |= {f"{name} from files": count for name, count in self.files.counts.items()}
        counts["timed events from files"] = counts.get("events from files", 0) if self.timed else 0
        for name, column in items.attributes.items():
            counts[f"items with the attribute {name}"] = sum(value is not None for value in column.values)
        return DataSummary(
            fingerprint=digest.hexdigest(),
            files_fingerprint=self.files.fingerprint,
            users=histories.user_count,
            items=histories.item_count,
            active_items=int(np.count_nonzero(histories.degrees)),
            interactions=len(histories.weights),
            counts=counts,
        )


def _other_fields(events: Array) -> Array:
    """Settles the order of one pair's events of one time and kind."""
    amounts = events["weight"].view(np.uint32).astype(np.uint64) << 32 | events["quantity"].view(np.uint32)
    return scramble(amounts ^ (events["type"].astype(np.uint64) << 32 | events["order"]))


def _ordered(ties: Array, *keys: Array) -> Array:
    """As `np.lexsort`, in half the time, for further keys below 2**31: plain sorts are vectorised."""
    order = np.argsort(ties)
    for key in keys:
        order = order[sorted_with_places(key[order])[1]]
    return order
