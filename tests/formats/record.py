"""Records a tiny store with its answers, as the fixture of the current format. Users' interfaces make it.

Run it once for each format, on the commit that releases it: python -m tests.formats.record
"""

import json
import shutil
import tempfile
from pathlib import Path

import sagerec
from tests import planted
from tests.service.processes import ADMIN, Service

FOLDER = Path(__file__).parent
TINY = {
    "items": {"steps": 30, "dimensions": 8, "batch_size": 128, "negatives": 32, "neighbours": 5},
    "users": {"steps": 20, "dimensions": 8},
    "histories": {"steps": 20, "dimensions": 8, "length": 6, "neighbours": 2, "layers": 1},
}
VERSIONS = [
    {"model": "pinsage", "user_model": "ngcf", "history_model": "gcl4sr", "index": "approximate"},
    {"model": "multisage", "user_model": "lightgcn", "history_model": "gcl4sr"},
]
EDITS = [
    ("DELETE", "/items/5", None),
    ("PUT", "/items/9", {"title": "Renamed (1971)", "genres": ["Drama"]}),
    ("PUT", "/items/13", {"title": "Only the title"}),
    ("PUT", "/items/fresh", {"title": "Fresh (2001)", "genres": ["Horror", "Western"]}),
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
]


def write_tables(folder, users=160):
    """The planted clubs, with ratings. The user `sour` saw two items that they didn't like."""
    events = [(*event, 5) for event in planted.interactions(48, users, 6)]
    events += [
        ("sour", item, 1_600_000_000 + n, rating)
        for n, (item, rating) in enumerate({1: 5, 4: 1, 8: 1}.items())
    ]
    _, items = planted.write_tables(folder, planted.catalogue(50), [])
    lines = ["user_id,item_id,timestamp,rating", *(",".join(map(str, event)) for event in events)]
    (folder / "ratings.csv").write_text("\n".join(lines))
    return folder / "ratings.csv", items


def answers_of(client):
    def get(path):
        return client.get(path).raise_for_status().json()

    answers = client.post("/batch", json={"queries": QUERIES}).raise_for_status().json()["answers"]
    return {"genres": get("/genres")["genres"], "items": get("/items?k=1000")["items"], "answers": answers}


def record():
    with tempfile.TemporaryDirectory() as name:
        scratch, store, recorded = Path(name), Path(name, "store"), {"queries": QUERIES, "versions": []}
        for users, models in zip((150, 160), VERSIONS, strict=True):
            settings = sagerec.Settings(**TINY, **models)
            manifest = sagerec.train(
                *write_tables(scratch, users), store=store, settings=settings, force=True
            )
            with Service(store, scratch).running() as service, service.client(headers=ADMIN) as client:
                for method, path, body in EDITS if not recorded["versions"] else []:
                    client.request(method, path, json=body).raise_for_status()
                recorded["versions"].append({"name": manifest.version, **answers_of(client)})
        (store / "recorded.json").write_text(json.dumps(recorded))
        shutil.make_archive(
            str(FOLDER / f"format-{manifest.format}"), "xztar", store, owner="root", group="root"
        )


if __name__ == "__main__":
    record()
