"""Each item's most visited neighbours, and what would be left of them without one fold of the users."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sagerec_training.models.pinsage.walks import Walk, WalkVisits
from sagerec_training.nn.bipartite import offsets_of

_VISITS_AT_ONCE = {"cpu": 1_000_000, "cuda": 10_000_000}
WORKING_BYTES = 150 * _VISITS_AT_ONCE["cuda"]
_WHOLE = 255


class Neighbourhoods(NamedTuple):
    """Tables of [items, size], most visited first. An unused place holds the item itself, with weight 0."""

    items: Tensor
    weights: Tensor
    visits: Tensor
    """In a window walk, each visit is another person."""
    from_other_folds: Tensor
    """[folds, items, size]: the 255ths of each weight that other folds gave."""

    def weights_without(self, fold: int | None, rows: Tensor) -> Tensor:
        return (
            self.weights[rows]
            if fold is None
            else self.weights[rows] * self.from_other_folds[fold, rows] / _WHOLE
        )


def most_visited(walk: Walk, ranks: range, folds: int) -> Neighbourhoods:
    """Keeps the neighbours at `ranks`, where 0 is the most visited. User `u` is in fold `u % folds`."""
    costs = walk.costs()
    count, size, device = len(costs), len(ranks), costs.device
    found = Neighbourhoods(
        torch.arange(count, dtype=torch.int32, device=device)[:, None].repeat(1, size),
        torch.zeros(count, size, device=device),
        torch.zeros(count, size, dtype=torch.int32, device=device),
        torch.zeros(folds, count, size, dtype=torch.uint8, device=device),
    )
    for items in _chunks(costs, folds * size):
        _record(found, walk.visits(items), ranks)
    return found


def _chunks(costs: Tensor, table_cost: int) -> Iterator[Tensor]:
    items = costs.nonzero()[:, 0]
    chunk = (costs[items] + table_cost // 4).cumsum(0) // _VISITS_AT_ONCE[costs.device.type]
    yield from items.split(chunk.unique_consecutive(return_counts=True)[1].tolist())


def _record(found: Neighbourhoods, visits: WalkVisits, wanted: range) -> None:
    folds, count, size = found.from_other_folds.shape
    keys, order = (visits.sources * count + visits.targets).sort(stable=True)
    pairs, pair_of, repeats = keys.unique_consecutive(return_inverse=True, return_counts=True)
    weights = visits.weights[order]
    totals = weights.new_zeros(len(pairs)).index_add_(0, pair_of, weights)
    sources, targets = pairs // count, pairs % count
    totals[sources == targets] = 0

    ranks = _ranks(sources, totals) - wanted.start
    is_kept = (ranks >= 0) & (ranks < size * wanted.step) & (totals > 0)
    if wanted.step > 1:
        is_kept &= ranks % wanted.step == 0
    kept = is_kept.nonzero()[:, 0]
    place = sources[kept], ranks[kept] // wanted.step
    found.items[place] = targets[kept].int()
    found.weights[place] = totals[kept]
    found.visits[place] = repeats[kept].int()

    counted = is_kept[pair_of].nonzero()[:, 0]
    cells = (is_kept.cumsum(0) - 1)[pair_of[counted]] * folds + visits.users[order[counted]] % folds
    given = weights.new_zeros(len(kept) * folds).index_add_(0, cells, weights[counted]).view(-1, folds)
    found.from_other_folds[:, *place] = (
        (_WHOLE * (1 - given / totals[kept, None])).round().clamp(min=0).byte().T
    )


def _ranks(groups: Tensor, values: Tensor) -> Tensor:
    """Each value's place in its group, largest first. Groups are sorted, and values not negative."""
    # Such floats order as their bits do, so one integer sort does both keys.
    order = ((groups << 31) - values.view(torch.int32)).argsort(stable=True)
    sizes = groups.unique_consecutive(return_counts=True)[1]
    ranks = torch.empty_like(order)
    ranks[order] = torch.arange(len(order), device=order.device) - offsets_of(sizes)[:-1].repeat_interleave(
        sizes
    )
    return ranks
