"""Keeps a cart's list from filling up with other colours or sizes of what the cart already holds."""

from functools import lru_cache

import numpy as np
import orjson

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.search.matching import typed_words
from sagerec_index.version.arrays import Array

NO_VARIANT = -1

_MIN_SHARED_WORDS = 2
_COMPARED_ITEMS = 10  # the latest of a cart


def originals(catalogue: LiveCatalogue, rows: Array, cart: Array) -> Array:
    """[rows]: the cart's item that each is a variant of. The two share half of the shorter title's words."""
    found, titles = np.full(len(rows), NO_VARIANT), [_words(catalogue.card(row)) for row in rows.tolist()]
    for original in cart[-_COMPARED_ITEMS:].tolist():
        own = _words(catalogue.card(original))
        for place, words in enumerate(titles):
            shared = len(own & words)
            if shared >= _MIN_SHARED_WORDS and 2 * shared >= min(len(own), len(words)):
                found[place] = original
    return found


def thinned(logits: Array, originals: Array) -> Array:
    """The odds of an item's second variant are halved, those of its third divided by three, and so on."""
    order = np.lexsort((-logits, originals))
    order = order[originals[order] != NO_VARIANT]
    lowered, grouped = logits.copy(), originals[order]
    lowered[order] -= np.log1p(np.arange(len(order)) - grouped.searchsorted(grouped))
    return lowered


@lru_cache(20_000)
def _words(card: bytes) -> frozenset[str]:
    return frozenset(typed_words(orjson.loads(card)["title"]))
