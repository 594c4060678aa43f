"""The explorer's map. Training lays out the most taken items, and any other is placed beside those."""

from collections.abc import Iterable
from math import tau

import numpy as np
import orjson

from sagerec_index.live.items import LiveItems
from sagerec_index.schema.answers import ItemMap, MapPoint
from sagerec_index.version.arrays import Array, unit_rows
from sagerec_index.version.version import Version

_OFFSET = 0.008  # from the nearest item, so that neither hides the other
_GOLDEN_ANGLE = tau * 0.381966


def item_map(version: Version, items: LiveItems, ids: Iterable[str] | None = None) -> ItemMap:
    """The items that training laid out, or else those of `ids` that are known."""
    catalogue = items.catalogue
    places = dict(zip(version.map_rows.tolist(), version.map_points.tolist(), strict=True))
    with items.reading():
        if ids is None:
            rows = [row for row in places if row not in catalogue.hidden]
        else:
            rows = [row for row in map(catalogue.row, dict.fromkeys(ids)) if row is not None]
        if lacking := [row for row in rows if row not in places]:
            places |= zip(lacking, _beside_nearest(version, items, np.array(lacking)).tolist(), strict=True)
        cards = [(orjson.loads(catalogue.card(row)), places[row]) for row in rows]
    points = [MapPoint(**card, x=round(x, 4), y=round(y, 4)) for card, (x, y) in cards]
    return ItemMap(version=version.manifest.version, points=points)


def _beside_nearest(version: Version, items: LiveItems, rows: Array) -> Array:
    """(rows, 2). A mean of several neighbours could fall into the gap between two clusters."""
    width = version.graph_models["items"].model_width - 1  # the last column is popularity
    own, laid_out = (items.vectors.items[wanted][:, :width] for wanted in (rows, version.map_rows))
    laid_out = unit_rows(laid_out)
    nearest = version.map_points[(own @ laid_out.T).argmax(axis=1)]
    angles = rows * _GOLDEN_ANGLE
    places: Array = (nearest + _OFFSET * np.column_stack([np.cos(angles), np.sin(angles)])).clip(0, 1)
    return places
