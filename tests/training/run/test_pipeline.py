import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_index.schema.errors import DataError, TrainingError
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.store.checksums import files_in
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings
from tests import planted, servers

QUICK = {
    "steps": 40,
    "batch_size": 256,
    "negatives": 64,
    "dimensions": 32,
    "neighbours": 10,
    "layers": 2,
    "heads": 2,
}
# Nobody takes the last three items, and one user takes all the others.
ITEMS = planted.catalogue(123)
EVENTS = planted.interactions() + [("all", str(n), n) for n in range(120)]


def build(folder, items=ITEMS, events=EVENTS, **settings):
    return pipeline.build(planted.dataset(items, events), TrainSettings(items=QUICK | settings), folder)


@pytest.fixture(scope="module")
def draft(tmp_path_factory):
    return build(tmp_path_factory.mktemp("draft"))


def test_the_model_beats_popularity_on_people_it_never_saw(draft):
    evaluation = draft.contents.evaluations["items"]
    assert draft.contents.models["multisage"].task == "items"
    assert evaluation.lift.low > 1.2
    assert list(evaluation.methods)[3:] == ["popularity", "trend", "pair counts", "item kNN", "EASE"]


def test_held_out_people_are_in_the_published_version(draft):
    assert draft.open().version.interactions.popularity.sum() == len(EVENTS)


def test_an_added_item_gets_the_vector_that_training_gives_its_twin(draft):
    _, title, genres = ITEMS[121]
    version = draft.open().version
    recommender = Recommender(version, LiveItems(version, [Edit(id="twin", title=title, genres=genres)]))
    rows = np.array([recommender.catalogue.require(id) for id in ("121", "twin")])
    np.testing.assert_allclose(*recommender.items.vectors.queries[rows], atol=1e-5)
    assert all("Horror" in i.genres for i in recommender.answer(SimilarQuery(item_id="twin")).items)


def test_row_order_and_string_hashing_change_nothing(draft, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    again = build(tmp_path, ITEMS[::-1], EVENTS[::-1])
    assert files_in(again.folder) == files_in(draft.folder)
    for name in files_in(draft.folder):
        assert (again.folder / name).read_bytes() == (draft.folder / name).read_bytes(), name


def test_tiny_data_trains_without_a_holdout(tmp_path):
    tiny = build(tmp_path, [(id, "", []) for id in "abc"], [("u", "a", 1), ("u", "b", 2)])
    assert ("pinsage" in tiny.contents.models, tiny.contents.evaluations) == (True, {})
    assert [item.id for item in tiny.open().answer(SimilarQuery(item_id="a")).items] == ["b", "c"]


def test_one_interaction_is_refused_by_name(tmp_path):
    with pytest.raises(DataError, match="no user liked two"):
        build(tmp_path, events=[("u", "1", 1)])


def test_divergence_yields_no_version(tmp_path):
    with pytest.raises(TrainingError, match="diverged"):
        build(tmp_path, learning_rate=1e30)


def test_two_processes_match_one_and_publish_once(draft, tmp_path):
    interactions, items = planted.write_tables(tmp_path, ITEMS, EVENTS)
    sagerec, store = ["-m", "sagerec"], ["--store", tmp_path / "store"]
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={servers.free_port()}",
    ]
    environment = os.environ | {f"SAGEREC_ITEMS__{name.upper()}": str(value) for name, value in QUICK.items()}
    command = [sys.executable, *torchrun, *sagerec, "train", interactions, "--items", items, *store]
    subprocess.run(
        command,
        check=True,
        env=environment | {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]},
        timeout=300,
    )
    (version,) = json.loads(subprocess.check_output([sys.executable, *sagerec, "versions", "--json", *store]))
    alone, together = draft.contents.evaluations["items"], version["evaluations"]["items"]
    assert together["methods"] != alone.model_dump()["methods"]
    assert together["lift"]["value"] == pytest.approx(alone.lift.value, rel=0.15)
