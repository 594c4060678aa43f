"""The compiled loops, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sagerec_index.live.vectors import MovedRows, PatchedTable
from sagerec_index.scorers import joint, sparse
from sagerec_index.version.arrays import Ragged
from sagerec_index.version.neighbours import Neighbours, View

ROWS = st.lists(st.integers(0, 40), max_size=30).map(lambda rows: np.array(rows, np.intp))


@given(st.integers(0, 1000), st.sampled_from([41, 5000]), ROWS, ROWS, st.integers(0, 50))
def test_sums_and_their_best_match_a_dense_product(seed, size, sources, barred, count):
    rng = np.random.default_rng(seed)
    # The last items were added after training, and have no list.
    lists = Ragged.of([rng.choice(size, rng.integers(8), replace=False).tolist() for _ in range(35)])
    weights = rng.integers(-2, 4, len(lists.values)).astype(np.float32)
    view, admitted = (
        View(sources, rng.integers(3, size=len(sources)).astype(np.float32)),
        rng.random(size) < 0.8,
    )
    dense = np.zeros((41, size), np.float32)
    dense[lists.owners, lists.values] = weights
    expected, rows = view.weights @ dense[sources], np.arange(size)

    sums = sparse.SparseSums.over(Neighbours(lists, weights), view, size)
    assert sums.at(rows, 2).tolist() == (2 * expected).tolist()
    allowed = rows[(expected > 0) & admitted & ~np.isin(rows, barred)].tolist()
    best = sorted(allowed, key=lambda row: -expected[row])[:count]
    assert sums.best(admitted, np.sort(barred), count).tolist() == best


@given(st.integers(0, 1000), st.sampled_from([41, 5000]), st.lists(ROWS, min_size=1, max_size=3), ROWS)
def test_joint_sums_are_those_of_each_table_and_view(seed, size, sources, barred):
    rng, tables = np.random.default_rng(seed), []
    for _ in range(rng.integers(1, joint.MAX_TABLES + 1)):
        lists = Ragged.of([rng.choice(size, rng.integers(8), replace=False).tolist() for _ in range(35)])
        tables.append(Neighbours(lists, rng.standard_normal(len(lists.values), np.float32)))
    views = [View(rows, rng.random(len(rows), np.float32)) for rows in sources]
    columns, factors = (
        rng.integers([0, 0, 1], [len(tables), len(views), 3], (4, 3)),
        rng.random(4, np.float32) * 100,
    )
    apart = [
        sparse.SparseSums.over(
            Neighbours(tables[table].rows, tables[table].weights ** int(power)), views[view], size
        )
        for table, view, power in columns
    ]
    rows, limits = np.arange(size), (rng.random(size) < 0.8, np.sort(barred), 5)

    sums = joint.JointSums.over(joint.tables_of(tables), views, columns, size)
    expected = [np.arcsinh(one.at(rows, factor)) for one, factor in zip(apart, factors, strict=True)]
    np.testing.assert_allclose(sums.squeezed(rows, factors), expected, atol=1e-5)
    assert sums.best(np.array([0, 3]), *limits).tolist() == [*apart[0].best(*limits), *apart[3].best(*limits)]


@given(st.integers(0, 1000), ROWS, ROWS)
def test_products_and_means_read_the_moved_rows(seed, moved_rows, rows):
    rng, moved, moved_rows = np.random.default_rng(seed), MovedRows(), np.unique(moved_rows)
    table = PatchedTable(rng.standard_normal((41, 19), np.float32), moved)
    expected = table.table.copy()
    expected[moved_rows] = rng.standard_normal((len(moved_rows), 19))
    table.write(moved.take(moved_rows, 41), expected[moved_rows])
    queries, weights = rng.standard_normal((3, 17), np.float32), rng.random(len(rows), np.float32)
    np.testing.assert_allclose(table.products(rows, queries), queries @ expected[rows, :17].T, atol=1e-4)
    np.testing.assert_allclose(table.mean(View(rows, weights)), weights @ expected[rows], atol=1e-4)


@given(ROWS, ROWS, st.integers(0, 10))
def test_lists_of_rows(rows, barred, count):
    kept = [row for row in rows.tolist() if row not in barred]
    assert sparse.without(rows, np.sort(barred)).tolist() == kept
    first = sparse.first_admitted(rows, np.arange(41) % 2 == 0, np.sort(barred), count)
    assert first.tolist() == [row for row in kept if row % 2 == 0][:count]
    assert sparse.distinct(rows, barred).tolist() == sorted({*rows, *barred})
    latest, places = sparse.by_latest(rows)
    assert latest.tolist() == list(dict.fromkeys(rows[::-1].tolist()))[::-1]
    assert latest[places].tolist() == rows.tolist()


@pytest.mark.parametrize(("offsets", "row", "size"), [([0, 1], 10**9, 4), ([10**9, 10**9 + 1], 1, 5000)])
def test_a_damaged_table_raises_an_error(offsets, row, size):
    table = Neighbours(Ragged(np.array(offsets), np.array([row], np.int32)), np.ones(1, np.float32))
    view = View(np.zeros(1, np.intp), np.ones(1, np.float32))
    with pytest.raises(IndexError):
        sparse.SparseSums.over(table, view, size)
    with pytest.raises(IndexError):
        joint.JointSums.over(joint.tables_of([table]), [view], np.array([[0, 0, 1]]), size)
