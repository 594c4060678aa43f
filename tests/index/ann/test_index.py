import shutil
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.ann import index as search_index
from sagerec_index.ann.index import VectorIndex, build_index
from sagerec_index.ann.scans import Rough, marked_rows
from sagerec_index.version.arrays import Ragged

NO_ROWS = np.empty(0, np.intp)

KINDS = ["exact", "approximate"]
SIZE = 30_000


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class Planted:
    """Overlapping clusters with a popularity column. Genres are runs of the items along one axis."""

    def __init__(self, size, width=24):
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((40, width))
        directions = unit(centres[rng.integers(40, size=size)] + 0.8 * rng.standard_normal((size, width)))
        self.vectors = np.column_stack([directions, 0.1 * np.log1p(rng.zipf(2, size))]).astype(np.float32)
        along = np.argsort(directions[:, 0])
        self.genres = Ragged.of([sorted(along[: int(share * size)]) for share in (0.3, 0.2, 0.01, 0.0005)])

    def queries(self, count, genre=None, likeness=None, seed=0):
        rng = np.random.default_rng(seed)
        directions = self.vectors[rng.integers(len(self.vectors), size=count), :-1]
        if genre is not None:
            directions = unit(directions + self.vectors[self.genres[genre], :-1].mean(0))
        return np.column_stack([7 * directions, np.full(count, 0 if likeness == 1 else 5, np.float32)])

    def having(self, genre):
        return np.isin(np.arange(len(self.vectors)), self.genres[genre])

    def build(self, folder, kind):
        folder.mkdir(exist_ok=True)
        self.report = build_index(folder, "items", self.vectors, self.genres, self.queries, kind)
        self.index = VectorIndex(folder, "items", self.vectors, self.report)
        return self

    def best(self, rows, query, count):
        """What a caller does with the rows of a search."""
        rows = np.sort(rows)
        return rows[np.argsort(-np.vecdot(self.vectors[rows], query), kind="stable")[:count]].tolist()

    def recall(self, mask, queries, count=10):
        subset, rows = self.index.subset(mask), np.flatnonzero(mask)
        found = [np.isin(self.best(rows, q, count), subset.search(q, 2 * count)) for q in queries]
        return np.mean(found)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return {kind: Planted(SIZE).build(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


FILTERS = {
    "none": lambda p: np.ones(SIZE, bool),
    "30%": lambda p: p.having(0),
    "20%": lambda p: p.having(1),
    "1%": lambda p: p.having(2),
    "0.05%": lambda p: p.having(3),
    "not 30%": lambda p: ~p.having(0),
    "scattered": lambda p: np.arange(SIZE) % 5 == 0,
    "union": lambda p: p.having(1) | (np.arange(SIZE) % 100 == 0),
    "unpopular": lambda p: p.vectors[:, -1] < 0.1,
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("aim", ["plain", "steered", "away"])
def test_approximate_recall_holds_under_every_filter(built, name, aim):
    planted = built["approximate"]
    queries = planted.queries(100, 0 if aim == "steered" else None, seed=1)
    if aim == "away":
        queries[:, 0] = 7
    assert planted.recall(FILTERS[name](planted), queries) >= 0.95


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("count", [1, 21, 1000])
def test_exact_search_is_exact(built, name, count):
    planted = built["exact"]
    mask = FILTERS[name](planted)
    subset = planted.index.subset(mask)
    for query in planted.queries(10, seed=2):
        found = planted.best(subset.search(query, count), query, count)
        assert found == planted.best(np.flatnonzero(mask), query, count)


def test_exact_search_tells_apart_items_whose_codes_are_equal(tmp_path):
    planted = Planted(500)
    planted.vectors[:] = 1
    planted.vectors[:, 0] += np.random.default_rng(0).permutation(500) * 5e-7
    query = np.eye(25, dtype=np.float32)[0]
    found = planted.build(tmp_path, "exact").index.subset(np.ones(500, bool)).search(query, 5)
    assert planted.best(found, query, 5) == np.argsort(-planted.vectors[:, 0])[:5].tolist()


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    share=st.sampled_from([0, 0.0001, 0.1, 0.17, 0.5, 0.999, 1]),
    count=st.sampled_from([1, 20, 1000, 5100, 29_999, 31_000]),
    scale=st.sampled_from([0, -1, 1, 1000]),
    seed=st.integers(0, 99),
)
def test_a_list_is_full_and_holds_only_eligible_rows(built, kind, share, count, scale, seed):
    planted, mask = built[kind], np.random.default_rng(seed).random(SIZE) < share
    rows = planted.index.subset(mask).search(scale * planted.queries(1, seed=seed)[0], count)
    assert len(set(rows.tolist())) == len(rows) >= min(count, mask.sum())
    assert (rows >= 0).all()
    assert mask[rows].all()


def test_stragglers_near_the_query_beat_a_large_far_genre(built):
    planted = built["approximate"]
    queries = planted.queries(50, seed=3)
    queries[:, 0] = 7
    assert planted.recall(planted.having(1) | (np.arange(SIZE) % 40 == 0), queries) >= 0.95


def test_long_lists_keep_their_recall(built):
    planted = built["approximate"]
    assert planted.recall(np.ones(SIZE, bool), planted.queries(20, seed=4), count=500) >= 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_30_far_items_of_5000_give_the_true_top_20(tmp_path, kind):
    planted = Planted(5000).build(tmp_path, kind)
    query = planted.queries(1)[0]
    far = np.argsort(planted.vectors @ query)[:30]
    found = planted.index.subset(np.isin(np.arange(5000), far)).search(query, 20)
    assert planted.best(found, query, 20) == far[::-1][:20].tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 3, 50])
def test_tiny_catalogues_give_every_item(tmp_path, kind, size):
    planted = Planted(size).build(tmp_path, kind)
    assert planted.report["kind"] == kind
    assert sorted(planted.index.subset(np.ones(size, bool)).search(planted.queries(1)[0], 60)) == [
        *range(size)
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_equal_vectors_without_genres_give_the_same_full_list_each_time(tmp_path, kind):
    planted = Planted(6000)
    planted.vectors[:], planted.genres = planted.vectors[0], Ragged.of([])
    subset = planted.build(tmp_path, kind).index.subset(np.ones(6000, bool))
    first, second = (subset.search(planted.queries(1)[0], 20).tolist() for _ in range(2))
    assert first == second
    assert len(set(first)) >= 20


def test_the_report_holds_recall_under_each_trial_filter(built):
    report = built["approximate"].report
    trials = {trial["filter"]: trial for trial in report["trials"]}
    assert trials["none"]["items"] == SIZE
    assert trials["genre 0, steered to it"]["items"] == 9000
    assert report["recall"] == min(trial["recall"] for trial in trials.values()) >= 0.95


def test_vectors_without_clusters_get_a_margin_that_keeps_recall(tmp_path):
    planted = Planted(12_000, width=64)
    planted.vectors[:, :-1] = unit(np.random.default_rng(1).standard_normal((12_000, 64)))
    planted.genres = Ragged.of([])
    assert (
        planted.build(tmp_path, "approximate").recall(np.ones(12_000, bool), planted.queries(100, seed=5))
        >= 0.95
    )


def test_auto_follows_the_size(tmp_path, monkeypatch):
    monkeypatch.setattr(search_index, "MAX_EXACT_ITEMS", 100)
    kinds = [Planted(size).build(tmp_path / str(size), "auto").report["kind"] for size in (100, 101)]
    assert kinds == KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_vectors_give_the_same_files_on_any_number_of_threads(tmp_path, monkeypatch, kind):
    builds = []
    for threads in (1, 2):
        monkeypatch.setattr(search_index, "_BUILDING_THREADS", threads)
        report = Planted(6000).build(folder := tmp_path / str(threads), kind).report
        builds.append((report, {file.name: file.read_bytes() for file in folder.iterdir()}))
    assert builds[0] == builds[1]


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_outlives_its_folder(tmp_path, kind):
    planted = Planted(6000).build(tmp_path / "version", kind)
    shutil.rmtree(tmp_path / "version")
    assert planted.recall(np.ones(6000, bool), planted.queries(20, seed=6)) >= 0.95


@pytest.mark.parametrize("kind", KINDS)
def test_threads_share_a_subset_and_search_on_one_core_each(built, kind):
    planted = built[kind]
    subset, queries = planted.index.subset(~planted.having(1)), planted.queries(200)

    def search(query):
        faiss.omp_set_num_threads(4)
        return subset.search(query, 20).tolist(), faiss.omp_get_max_threads()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(search, queries)) == [(subset.search(q, 20).tolist(), 1) for q in queries]


def test_codes_leave_out_the_axes_that_hardly_move_a_score(tmp_path):
    planted = Planted(8000, width=63)
    planted.vectors[:, 12:-1] *= 0.05
    planted.build(tmp_path, "approximate")
    assert planted.report["code_bytes"] == 16
    assert planted.recall(np.ones(8000, bool), planted.queries(100, seed=7)) >= 0.95


def test_codes_keep_every_axis_when_steered_queries_need_the_minor_ones(tmp_path):
    planted = Planted(6000, width=63)
    planted.vectors[:, 12:-1] *= 0.05
    plain = planted.queries
    minor = np.where((np.arange(64) >= 12) & (np.arange(64) < 63), np.float32(100), np.float32(0))
    planted.genres = Ragged.of([range(5500)])
    planted.queries = lambda count, genre=None, likeness=None, seed=0: (
        plain(count, seed=seed) * (1 if genre is None else minor)
    )
    planted.build(tmp_path, "approximate")
    assert planted.report["code_bytes"] == 64
    assert planted.recall(planted.having(0), planted.queries(100, 0, seed=8)) >= 0.95


def test_a_query_that_leans_on_a_rare_column_finds_its_scattered_items(tmp_path):
    planted = Planted(20_000)
    rare = np.arange(20_000) % 400 == 0
    planted.genres = Ragged.of([])
    planted.vectors = np.column_stack([rare, planted.vectors]).astype(np.float32)
    queries = 7 * planted.vectors[rare]
    assert planted.build(tmp_path, "approximate").recall(np.ones(20_000, bool), queries) >= 0.95


@pytest.mark.parametrize(("on_gpu", "found", "taken"), [(False, 4, 0), (True, 4, 1), (True, 0, 0)])
def test_clustering_takes_one_gpu_and_only_when_asked(tmp_path, monkeypatch, on_gpu, found, taken):
    asked, kmeans, planted = [], faiss.Kmeans, Planted(200)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: found)
    monkeypatch.setattr(
        faiss, "Kmeans", lambda *sizes, gpu, **rest: asked.append(gpu) or kmeans(*sizes, **rest)
    )
    build_index(tmp_path, "items", planted.vectors, planted.genres, planted.queries, "approximate", on_gpu)
    assert asked == [taken]


@pytest.mark.parametrize("share", [0, 0.001, 0.09, 0.5])
def test_marked_rows_are_those_that_numpy_finds(share):
    mask = np.random.default_rng(0).random(50_003) < share
    mask[-1] = share > 0
    assert marked_rows(mask).tolist() == np.flatnonzero(mask).tolist()


def test_a_quick_search_is_full_and_covers_the_rows_that_it_starts_near(built):
    planted, everything = built["approximate"], np.ones(len(built["approximate"].vectors), bool)
    for query in planted.queries(20):
        best = planted.best(everything.nonzero()[0], query, 3)
        found = planted.index.subset(everything).candidates(query, 50, Rough(NO_ROWS, best, is_one_pass=True))
        assert len(set(found)) == 50
        assert set(best) <= set(found)


@pytest.mark.parametrize("step", [1, 7])
def test_an_exact_indexs_candidates_hold_the_best(built, step):
    planted = built["exact"]
    mask = np.arange(len(planted.vectors)) % step == 0
    for query in planted.queries(20):
        found = planted.index.subset(mask).candidates(query, 50, Rough(NO_ROWS, NO_ROWS))
        assert (len(set(found)), mask[found].all()) == (50, True)
        assert set(planted.best(mask.nonzero()[0], query, 30)) <= set(found)


@pytest.mark.parametrize("kind", ["exact", "approximate"])
@pytest.mark.parametrize("step", [1, 7])
def test_candidates_leave_out_barred_rows_and_stay_full(built, kind, step):
    planted = built[kind]
    mask = np.arange(len(planted.vectors)) % step == 0
    for query in planted.queries(10):
        best = planted.best(mask.nonzero()[0], query, 40)
        found = planted.index.subset(mask).candidates(query, 30, Rough(np.sort(best[::2]), NO_ROWS))
        assert (len(set(found)), set(found) & set(best[::2])) == (30, set())
        assert len(set(found) & set(best[1::2])) >= 18
