"""A small shop's tables, and ways to write and inspect them."""

import csv
import io
import json
import random
from pathlib import Path

from sagerec_training.data.reading import read as reading
from sagerec_training.data.reading.errors import quoting_cells
from sagerec_training.data.reading.settings import DataSettings

ITEMS = [
    ("item_id", "title", "genres"),
    ("007", "Café crème (1995)", "Drinks|Hot"),
    ("7", "Tea, green; loose", "Drinks"),
    ("A-3", '12" pizza', "Hot|Food"),
    ("B4", "Crème brûlée for 4 €", "Food"),
    ("12", "Napkin", ""),
]
_random = random.Random(0)
ORDERS = [("user_id", "item_id", "rating", "timestamp")] + [
    (f"c{user}", item[0], _random.choice([1.5, 3, 4.5, 5]), 1_704_067_200 + _random.randrange(9_000_000))
    for user in range(8)
    for item in _random.sample(ITEMS[1:], 3)
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write(name, content):
    """`content` is bytes, text or rows."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = as_csv(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return name


read = quoting_cells()(reading.read)


def read_tables(log, items=None, **settings):
    return read(write("log.csv", log), items and write("catalogue.csv", items), DataSettings(**settings))


def fingerprint(result):
    return result[0].summary().fingerprint


def history(dataset, user, of=None):
    """The user's item ids in order or, given one of `Histories`' arrays, its value for each."""
    offsets, row = dataset.histories.items.offsets, dataset.user_ids.row(user)
    ids = [dataset.item_ids[item] for item in dataset.histories.items[row]]
    return ids if of is None else dict(zip(ids, of[offsets[row] : offsets[row + 1]].tolist(), strict=True))


def facts(dataset, column):
    values = getattr(dataset.items, column)
    return {id: v if isinstance(v, str) else list(v) for id, v in zip(dataset.item_ids, values, strict=True)}


def note(report, words):
    """The count and the example places of the one note that has these words."""
    (found,) = [note for note in report.notes if words in note.what]
    return found.count, [example.place for example in found.examples]


def liked(result):
    """Each user's weight for each item, from what `read` returned."""
    dataset = result[0]
    return {user: history(dataset, user, dataset.histories.weights) for user in dataset.user_ids}


def said(result):
    return "\n".join(result[1].lines())


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
