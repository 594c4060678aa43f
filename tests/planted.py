"""Data and versions whose right answers are known, made without torch."""

import csv
from dataclasses import replace

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sagerec_index.query.ranker import Ranker
from sagerec_index.version.arrays import Ragged
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.events import SECOND, plain_events
from sagerec_index.version.features import Featuriser
from sagerec_index.version.item_table import NO_YEAR, AttributeValues, ItemTable
from sagerec_index.version.titles import year_of
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.content import as_matrix, content_of
from sagerec_training.models.interface import Job, Learned, trial_then_final
from sagerec_training.models.ranker import learned_rankers
from sagerec_training.models.registry import counting_trainers
from sagerec_training.run.assemble import assemble, write_catalogue
from sagerec_training.settings import TrainSettings

GENRES = ["Comedy", "Horror", "Drama", "Sci-Fi"]


def catalogue(size=120):
    """Item `n` belongs to club `n % 4`, whose genre it has. Every fifth item is also a Musical."""
    return [
        (str(n), f"Film {n} ({1980 + n % 40})", [GENRES[n % 4]] + ["Musical"] * (n % 5 == 0))
        for n in range(size)
    ]


def interactions(size=120, users=200, length=12, seed=0):
    """User `u<n>` takes items of club `n % 4` only, and low numbers more often."""
    rng = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        club = np.arange(user % 4, size, 4)
        odds = 1 / np.sqrt(np.arange(len(club)) + 1)
        taken = rng.choice(club, min(length, len(club)), replace=False, p=odds / odds.sum())
        rows += [(f"u{user}", str(item), 1_600_000_000 + 60 * step) for step, item in enumerate(taken)]
    return rows


def write_tables(folder, items=None, events=None):
    """Returns the paths of the interactions and of the catalogue."""
    items = catalogue() if items is None else items
    events = interactions() if events is None else events
    tables = {
        folder / "interactions.csv": [("user_id", "item_id", "timestamp"), *events],
        folder / "items.csv": [("item_id", "title", "genres"), *((i, t, "|".join(g)) for i, t, g in items)],
    }
    for file, rows in tables.items():
        with file.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
    return tuple(tables)


def dataset(items=None, events=None, tags=None, timed=True, **columns):
    """An event is (user, item, seconds) or (user, item, seconds, weight). `columns` go to the `ItemTable`."""
    items = catalogue() if items is None else items
    events = interactions() if events is None else events
    ids, titles, genres = zip(*items, strict=True)
    item_places = {id: n for n, id in enumerate(ids)}
    user_places = {user: n for n, user in enumerate(dict.fromkeys(event[0] for event in events))}
    years = np.array([year_of(title) or NO_YEAR for title in titles], np.int16)
    tagged, blank = [(tags or {}).get(id, []) for id in ids], [""] * len(ids)
    table = replace(ItemTable(titles, genres, tagged, blank, years, np.ones(len(ids), bool)), **columns)
    records = plain_events(
        np.array([item_places[event[1]] for event in events], int),
        np.array([SECOND * event[2] for event in events], int),
        np.array([(*event, 1)[3] for event in events], float),
    )
    users = np.array([user_places[event[0]] for event in events], int)
    return Dataset.of(list(user_places), ids, table, users, records, timed)


def shop(size=120, items=None, **columns):
    """The planted clubs with attributes. Item `n` costs `n`, and every seventh has no brand."""
    items = catalogue(size) if items is None else items
    numbers = [int(id) for id, *_ in items]
    attributes = {
        "price": AttributeValues("number", [float(n) for n in numbers]),
        "brand": AttributeValues("text", ["ABC"[n % 3] if n % 7 else None for n in numbers]),
        "sale": AttributeValues("boolean", [n % 10 == 0 for n in numbers]),
        "countries": AttributeValues("list", [["DE", "FR", "US"][: n % 4] for n in numbers]),
    }
    events = [event for event in interactions(size) if int(event[1]) in numbers]
    return dataset(items, events, **{"attributes": attributes} | columns)


def draft(folder, data=None, vectors=None, seed=0, index_kind="auto", links=None, people=None, rankers=None):
    """Fills `folder` with a version whose embeddings follow the items' features, or are `vectors` by id.

    `links` maps an id to {id: bonus}, `people` a model's name to its `Learned`, and `rankers` a question to
    {signal: weight}. With rankers, the version has every counting model.
    """
    data = data or dataset()
    folder.mkdir(parents=True, exist_ok=True)
    write_catalogue(folder, data)
    models = {"multisage": item_model(folder, data, vectors, seed, links)} | (people or {})
    job = Job(folder, data.items, None, TrainingData.of(data), TrainSettings())
    trainers = {n: t for n, t in counting_trainers(job).items() if rankers or n in ("popular", "repeats")}
    models |= list(trial_then_final(trainers, job))[-1]
    if rankers:
        models["ranker"] = learned_rankers({question: Ranker.linear(w) for question, w in rankers.items()})
    return assemble(folder, data, data.events, models, index_kind)


def item_model(folder, data, vectors=None, seed=0, links=None, popularity=0.1):
    """Stands in for a trained one. `folder` holds the catalogue."""
    trained, featuriser = Catalogue(folder), Featuriser.load(folder)
    bags = featuriser.bags_of(trained)
    rng = np.random.default_rng(seed)
    width = 16 if vectors is None else len(next(iter(vectors.values())))
    table = rng.standard_normal((bags.width, width), np.float32)
    table[len(trained.genre_names) :] *= 0.2
    if vectors is None:
        embedded = as_matrix(bags) @ table + 0.2 * rng.standard_normal((len(trained), width))
    else:
        embedded = np.array([vectors[id] for id in data.item_ids])
    embedded = (embedded / np.linalg.norm(embedded, axis=1, keepdims=True)).astype(np.float32)
    linked = [(links or {}).get(id, {}) for id in data.item_ids]
    link_rows = Ragged.of([[data.item_ids.row(id) for id in bonuses] for bonuses in linked])
    tables = {
        "queries": embedded,
        "weights": np.array([7, 1 if vectors is None else 0], np.float32),
        "link_offsets": link_rows.offsets,
        "link_rows": link_rows.values,
        "link_bonuses": np.array([b for bonuses in linked for b in bonuses.values()], np.float32),
    }
    fame = popularity * np.log1p(data.histories.liked().degrees)
    learned = Learned.of_graph("items", np.column_stack([embedded, fame]), [], tables, _encoder(table))
    return replace(learned, content=content_of(trained, featuriser, []))


def _encoder(table):
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "features"], ["rows"]),
            helper.make_node("MatMul", ["weights", "rows"], ["sum"]),
            helper.make_node("LpNormalization", ["sum"], ["query"]),
            helper.make_node("Identity", ["query"], ["vector"]),
        ],
        "encoder",
        [
            helper.make_tensor_value_info("features", TensorProto.INT64, ["n"]),
            helper.make_tensor_value_info("weights", TensorProto.FLOAT, ["n"]),
        ],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, table.shape[1:]) for n in ("query", "vector")],
        [numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return model.SerializeToString()
