"""Exports vectors, lists and events as tables."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
from tqdm import tqdm

from sagerec.parallel import mapped
from sagerec.table_file import EncodedRows, Row, TableFile
from sagerec_index.live.events.follower import EventFollower
from sagerec_index.live.events.log import LogView
from sagerec_index.query.context import PersonLog
from sagerec_index.query.recommender import Ranking, Recommender
from sagerec_index.schema.errors import QueryError
from sagerec_index.schema.events import EPOCH
from sagerec_index.schema.requests import Options, RecommendQuery, SimilarQuery
from sagerec_training.data.reading.columns import EXPORTED_EVENTS
from sagerec_training.data.reading.orders import GUEST_PREFIX

NameOf = Callable[[int], tuple[str, str]]
"""From an item's row to its id and title."""

_NEIGHBOUR_COLUMNS = {
    "item_id": "varchar",
    "title": "varchar",
    "rank": "integer",
    "neighbour_id": "varchar",
    "neighbour_title": "varchar",
    "score": "double",
}
_RECOMMENDATION_COLUMNS = {
    "user_id": "varchar",
    "rank": "integer",
    "item_id": "varchar",
    "title": "varchar",
    "score": "double",
}
_EVENT_COLUMNS = dict.fromkeys(EXPORTED_EVENTS, "varchar") | {"rating": "double", "quantity": "double"}
_CACHED_NAMES = 100_000
_ROWS_AT_ONCE = 100


def vectors(recommender: Recommender, file: Path) -> int:
    table = recommender.items.vectors.items
    width = recommender.version.graph_models["items"].model_width - 1  # the last is popularity
    found = ((id, table[np.array([row])][0, :width]) for row, id, _ in _items(recommender))
    if file.suffix.lower() == ".csv":
        columns = {"item_id": "varchar"} | {f"v{n}": "float" for n in range(width)}
        return _write(TableFile(file, columns), ((id, *vector) for id, vector in found))
    return _write(TableFile(file, {"item_id": "varchar", "vector": "float[]"}), found)


def neighbours(recommender: Recommender, file: Path, options: Options, progress: bool) -> int:
    if options.explain:
        raise QueryError("explain", "an export has no column for explanations")
    total = recommender.catalogue.size - len(recommender.catalogue.hidden)
    query, name_of = SimilarQuery(item_id="any", **dict(options)), _names(recommender)
    table = TableFile(file, _NEIGHBOUR_COLUMNS)

    def rows_of(item: tuple[int, str, str]) -> EncodedRows:
        ranking = recommender.rank(query.model_copy(update={"item_id": item[1]}))
        return table.encoded(_ranked(item[1:], ranking, options.offset, name_of))

    items = tqdm(_items(recommender), total=total, disable=None if progress else True)
    return table.write(mapped(rows_of, items))


def recommendations(recommender: Recommender, file: Path, query: RecommendQuery, progress: bool) -> int:
    """`query` is asked for each known user. Guests of single orders are nobody's to write to."""
    if query.explain:
        raise QueryError("explain", "an export has no column for explanations")
    assert isinstance(recommender.people, EventFollower)
    trained = recommender.version.interactions.ids
    people = (one for one in recommender.people.everyone(trained) if not one[0].startswith(GUEST_PREFIX))
    table, name_of = TableFile(file, _RECOMMENDATION_COLUMNS), _names(recommender)

    def rows_of(person: tuple[str, PersonLog]) -> EncodedRows:
        return table.encoded(_ranked(person[:1], recommender.rank(query, person[1]), query.offset, name_of))

    counted = tqdm(people, total=len(trained), disable=None if progress else True)
    return table.write(mapped(rows_of, counted))


def events(log: LogView, file: Path) -> int:
    rows = (
        (user_id, item_id, (EPOCH + timedelta(microseconds=time)).isoformat(timespec="microseconds"), *rest)
        for batch in log.batches()
        for _, user_id, item_id, time, *rest in batch
    )
    return _write(TableFile(file, _EVENT_COLUMNS), rows)


def _items(recommender: Recommender) -> Iterator[tuple[int, str, str]]:
    catalogue = recommender.catalogue
    return ((row, *_name(recommender, row)) for row in range(catalogue.size) if row not in catalogue.hidden)


def _names(recommender: Recommender) -> NameOf:
    return lru_cache(_CACHED_NAMES)(partial(_name, recommender))


def _name(recommender: Recommender, row: int) -> tuple[str, str]:
    item = orjson.loads(recommender.catalogue.card(row))
    return item["id"], item["title"]


def _ranked(owner: Row, ranking: Ranking, offset: int, name_of: NameOf) -> list[Row]:
    listed = enumerate(zip(ranking.rows, ranking.scores, strict=True), offset + 1)
    return [(*owner, rank, *name_of(row), round(score, 4)) for rank, (row, score) in listed]


def _write(table: TableFile, rows: Iterable[Row]) -> int:
    rows = iter(rows)
    return table.write(map(table.encoded, iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])))
