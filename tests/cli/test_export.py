import csv

import numpy as np
import pyarrow.parquet as pq
import pytest

import sagerec
from sagerec.parallel import mapped
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import ItemFields
from tests import planted, stores

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "  =1", "\uff1d1"]
HARMLESS = ["-5", "007", "a;=1", 'say "hi", twice\nNA', "é"]


def read(file):
    if file.suffix == ".parquet":
        return pq.read_table(file).to_pylist()
    with file.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_neighbours_are_the_served_lists_with_edits(cli, store, tmp_path, name):
    store.edits.hide("0")
    store.edits.put("new", ItemFields(title="New", genres=["Drama"]))
    assert "Wrote 360 rows" in cli("export", "neighbours", name, "-k", 3, "--likeness", 0.9).out
    snapshot, ids = sagerec.open_store("store"), [*map(str, range(1, 120)), "new"]
    served = {
        (id, rank, item.id, item.title, item.score)
        for id in ids
        for rank, item in enumerate(snapshot.similar(id, k=3, likeness=0.9).items, 1)
    }
    assert served == {
        (row["item_id"], int(row["rank"]), row["neighbour_id"], row["neighbour_title"], float(row["score"]))
        for row in read(tmp_path / name)
    }


def test_vectors_are_the_learned_ones_in_both_forms(tmp_path):
    rng = np.random.default_rng(0)
    vectors = {id: rng.standard_normal(8) for id, _, _ in planted.catalogue()}
    stores.publish(stores.at(tmp_path / "store"), vectors=vectors)
    snapshot, folder = sagerec.open_store(tmp_path / "store"), tmp_path / "it's [a] *"
    folder.mkdir()
    assert snapshot.export_vectors(folder / "v.parquet") == snapshot.export_vectors(folder / "v.csv") == 120
    for packed, spread in zip(read(folder / "v.parquet"), read(folder / "v.csv"), strict=True):
        wanted = vectors[packed["item_id"]]
        assert np.allclose(packed["vector"], wanted / np.linalg.norm(wanted), atol=1e-6)
        assert spread.pop("item_id") == packed["item_id"]
        assert np.array(list(spread.values()), np.float32).tolist() == packed["vector"]


def test_formulas_stay_text_in_csv_and_untouched_in_parquet(cli, store, tmp_path):
    for text in FORMULAS + HARMLESS:
        store.edits.put(text, ItemFields(title=text))
    exported = {}
    for name in ("out.csv", "out.parquet"):
        cli("export", "neighbours", name, "-k", 1)
        exported[name] = {row["title"] for row in read(tmp_path / name) if row["title"] == row["item_id"]}
    assert exported["out.csv"] == {f"'{text}" for text in FORMULAS} | set(HARMLESS)
    assert exported["out.parquet"] == {*FORMULAS, *HARMLESS}


def test_empty_lists_give_an_empty_table(cli, store, tmp_path):
    assert cli("export", "neighbours", "out.parquet", "--year-from", 3000).status == 0
    assert pq.read_table(tmp_path / "out.parquet").shape == (0, 6)


def test_an_interrupted_export_leaves_the_old_file(cli, store, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(Recommender, "rank", interrupt)
    assert cli("export", "neighbours", "out.csv").status == 130
    assert (tmp_path / "out.csv").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"store", "out.csv"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["vectors", "out.xlsx"], "must end in .parquet or .csv"),
        (["vectors", "missing/out.csv"], "can't write missing/out.csv"),
        (["vectors", "out.csv", "-k", 3], "apply to lists"),
    ],
)
def test_a_bad_export_names_its_cause(cli, store, arguments, cause):
    result = cli("export", *arguments)
    assert result.status != 0
    assert cause in result.err


def test_work_in_forks_keeps_its_order_and_reports_errors():
    table = {n: -n for n in range(1500)}
    assert list(mapped(table.__getitem__, range(1500))) == list(table.values())
    with pytest.raises(KeyError, match="1500"):
        list(mapped(table.__getitem__, range(2000)))
