"""Records a tiny store with its answers, as the fixture of the current format. Users' interfaces make it.

Run it once for each format, on the commit that releases it: python -m tests.formats.record
"""

import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import sagerec
from sagerec_index.schema.manifest import RANKER
from tests import planted, stores
from tests.service.processes import ADMIN, Service


def events(*pairs):
    facts = [{"event_id": str(n), "timestamp": 1_600_001_000 + n} for n in range(len(pairs))]
    return {
        "events": [{"user_id": u, "item_id": i} | fact for (u, i), fact in zip(pairs, facts, strict=True)]
    }


FOLDER = Path(__file__).parent
TINY = {
    "items": {"steps": 30, "dimensions": 8, "batch_size": 128, "negatives": 32, "neighbours": 5},
    "users": {"steps": 20, "dimensions": 8},
    "histories": {"steps": 20, "dimensions": 8, "length": 6, "neighbours": 2, "layers": 1},
    "data": {"attributes": ["price", "brand"]},
}
VERSIONS = [
    {"model": "pinsage", "user_model": "ngcf", "history_model": "gcl4sr", "index": "approximate"},
    {"model": "multisage", "user_model": "lightgcn", "history_model": "gcl4sr"},
]
# Sent while the first version is live, so that the second one learns from them.
EARLY_CHANGES = [
    ("DELETE", "/items/5", None),
    ("PUT", "/items/9", {"title": "Renamed (1971)", "genres": ["Drama"]}),
    ("PUT", "/items/13", {"title": "Only the title"}),
    ("PUT", "/items/fresh", {"title": "Fresh (2001)", "genres": ["Horror", "Western"]}),
    (
        "PATCH",
        "/items",
        {"items": [{"id": "17", "available": False}, {"id": "21", "attributes": {"price": 1}}]},
    ),
    ("POST", "/events", events(("early", "2"), ("early", "6"), ("session-1", "10"), ("u3", "7"))),
    ("POST", "/users/early/merge", {"from": "session-1"}),
    ("DELETE", "/users/u3", None),
]
# Sent last, so that no version holds them.
LATE_CHANGES = [
    ("PATCH", "/items", {"items": [{"id": "25", "attributes": {"price": 2.5, "colours": ["red"]}}]}),
    ("POST", "/events", events(("late", "3"), ("late", "fresh"), ("session-2", "11"), ("u1", "45"))),
    ("POST", "/users/late/merge", {"from": "session-2"}),
    ("DELETE", "/users/u4", None),
]
QUERIES = [
    {"movie_id": "1"},
    {"movie_id": "2", "likeness": 0, "k": 30},
    {"movie_id": "3", "likeness": 1, "diversity": 0.5},
    {"movie_id": "1", "genre_mask": {"Drama": 2, "Musical": 1}},
    {"movie_id": "1", "genre_mask": [0, 0, 0, 0, 0, 1]},
    {"movie_id": "4", "year_to": 1985, "not_genre": ["Comedy"]},
    {"movie_id": "fresh"},
    {"user_id": "u1", "likeness": 0},
    {"user_id": "u2", "likeness": 0.5, "like": ["3"]},
    {"user_id": "sour", "likeness": 0, "k": 100},
    {"history": ["2", "6"], "likeness": 0},
    {"like": ["1", "17"], "unlike": ["2"], "likeness": 0.5},
    {"genre": ["Sci-Fi"], "likeness": 0.5},
    {"item_id": "1", "ranker": False},
    {"item_id": "1", "filter": "price < 20 and brand != seed.brand", "max_per": {"brand": 2}},
    {"basket": ["2", "6"]},
    {"user_id": "early", "seen": "only"},
    {"user_id": "late", "seen": "only"},
    {"user_id": "late"},
    {"user_id": "u3"},
    {"user_id": "u4"},
]


def write_tables(folder, users=160):
    """The planted clubs, with ratings. The user `sour` saw two items that they didn't like."""
    rows = [(*event, 5) for event in planted.interactions(48, users, 6)]
    rows += [
        ("sour", item, 1_600_000_000 + n, rating)
        for n, (item, rating) in enumerate({1: 5, 4: 1, 8: 1}.items())
    ]
    items = [
        f"{id},{title},{'|'.join(genres)},{int(id) + 0.5},Brand {int(id) % 3},{id != '30'}"
        for id, title, genres in planted.catalogue(50)
    ]
    (folder / "items.csv").write_text("\n".join(["item_id,title,genres,price,brand,available", *items]))
    lines = ["user_id,item_id,timestamp,rating", *(",".join(map(str, event)) for event in rows)]
    (folder / "ratings.csv").write_text("\n".join(lines))
    return folder / "ratings.csv", folder / "items.csv"


def answers_of(client):
    def get(path):
        return client.get(path).raise_for_status().json()

    answers = client.post("/batch", json={"queries": QUERIES}).raise_for_status().json()["answers"]
    return {"genres": get("/genres")["genres"], "items": get("/items?k=1000")["items"], "answers": answers}


@contextmanager
def serving(store):
    with Service(store, store.parent).running() as service, service.client(headers=ADMIN) as client:
        yield client


def record():
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "store")
        for users, models, changes in zip((150, 160), VERSIONS, (EARLY_CHANGES, LATE_CHANGES), strict=True):
            settings = sagerec.Settings(**TINY, **models)
            manifest = sagerec.train(
                *write_tables(store.parent, users), store=store, settings=settings, force=True
            )
            assert RANKER in manifest.models
            with serving(store) as client:
                for method, path, body in changes:
                    client.request(method, path, json=body).raise_for_status()
        shutil.copytree(store, rolled_back := store.with_name("rolled-back"))
        stores.at(rolled_back).rollback()
        recorded = {"queries": QUERIES, "versions": []}
        for folder in (rolled_back, store):
            with serving(folder) as client:
                recorded["versions"].append(
                    {"name": client.get("/readyz").json()["version"], **answers_of(client)}
                )
        (store / "recorded.json").write_text(json.dumps(recorded))
        shutil.make_archive(
            str(FOLDER / f"format-{manifest.format}"), "xztar", store, owner="root", group="root"
        )


if __name__ == "__main__":
    record()
