import numpy as np
import pytest
import torch

from sagerec_index.version.arrays import Ragged
from sagerec_training.data.histories import Histories
from sagerec_training.models.pinsage.item_graph import Contexts, ItemGraph
from sagerec_training.models.pinsage.neighbourhoods import most_visited
from sagerec_training.models.pinsage.walks import DglWalk, UniformWalk, WindowWalk
from sagerec_training.nn.bipartite import Bipartite

CPU = torch.device("cpu")
# Items 0, 3 and 6 have no interactions.
LISTS = [[1, 2, 4, 5], [2, 1], [4, 2], [5]]


def graph_of(lists, size=7, timed=True, weights=None):
    items = Ragged.of(lists)
    count = len(items.values)
    weights = np.ones(count, np.float32) if weights is None else np.array(weights, np.float32)
    return Bipartite.of(Histories(items, weights, np.arange(count) if timed else None, size), CPU)


def seeded():
    return torch.Generator().manual_seed(0)


def table(found, fold=None):
    rows = torch.arange(len(found.items))
    dense = torch.zeros(len(rows), len(rows))
    return dense.scatter_add(1, found.items.long(), found.weights_without(fold, rows)).numpy()


def shares(counts):
    return counts / counts.sum(1, keepdims=True).clip(1e-9)


def test_a_window_walk_weighs_by_gap_direction_and_length():
    counts = table(most_visited(WindowWalk(graph_of(LISTS), 2, 0.5), range(5), 1))
    assert counts[1] == pytest.approx([0, 0, 1 / 2 + 0.5 / 2**0.5, 0, 1 / 2 / 2, 0, 0])


def test_without_times_order_means_nothing():
    counts = table(most_visited(WindowWalk(graph_of(LISTS, timed=False), 5, 0.5), range(5), 1))
    assert counts == pytest.approx(counts.T)
    assert counts[1, 4] == counts[1, 5] > 0


def test_a_low_rating_makes_no_edge():
    counts = table(most_visited(WindowWalk(graph_of([[1, 2, 4]], weights=[1, 0, 1]), 2, 1), range(5), 1))
    assert np.argwhere(counts).tolist() == [[1, 4], [4, 1]]


def test_hiding_a_fold_equals_never_having_seen_its_users():
    rng = np.random.default_rng(0)
    lists = [rng.permutation(12)[:5].tolist() for _ in range(30)]
    found = most_visited(WindowWalk(graph_of(lists, 12), 3, 0.5), range(12), 4)
    for fold in range(4):
        others = [items for user, items in enumerate(lists) if user % 4 != fold]
        expected = table(most_visited(WindowWalk(graph_of(others, 12), 3, 0.5), range(12), 1))
        assert table(found, fold) == pytest.approx(expected, abs=0.02)
        assert ((table(found, fold) > 0) == (expected > 0)).all()


def test_ranks_choose_among_the_most_visited():
    walk = WindowWalk(graph_of([list(range(7))]), 6, 0)
    assert most_visited(walk, range(2), 1).items[0].tolist() == [1, 2]
    assert most_visited(walk, range(1, 6, 2), 1).items[0].tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    "make", [lambda g: WindowWalk(g, 3, 1), lambda g: UniformWalk(g, seeded(), traversals=1)]
)
def test_every_step_follows_a_real_edge(make):
    visits = make(graph_of(LISTS)).visits(torch.arange(7))
    assert set(visits.sources.tolist()) == {1, 2, 4, 5}
    for source, target, _, user in zip(*(column.tolist() for column in visits), strict=True):
        assert {source, target} <= set(LISTS[user])


def test_the_uniform_walk_visits_what_theory_says():
    took = np.array([[item in items for item in range(7)] for items in LISTS], float)
    step = shares(took.T) @ shares(took)
    expected = (step + 0.5 * step @ step) * (1 - np.eye(7))
    found = table(most_visited(UniformWalk(graph_of(LISTS), seeded(), walks=20_000), range(7), 1))
    assert shares(found) == pytest.approx(shares(expected), abs=0.02)


@pytest.mark.filterwarnings("ignore")
def test_the_uniform_walk_agrees_with_dgl(monkeypatch):
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    pytest.importorskip("dgl", reason='pip install ".[dgl]"')
    rng = np.random.default_rng(0)
    lists = [(1 + rng.permutation(15)[: rng.integers(2, 6)]).tolist() for _ in range(20)]
    ours = UniformWalk(graph_of(lists, 17), seeded(), walks=30_000, traversals=3)
    own, theirs = (shares(table(most_visited(walk, range(17), 1))) for walk in (ours, DglWalk(ours, 1, 0)))
    assert np.abs(own - theirs).sum(1).max() / 2 < 0.025


def test_an_edge_takes_the_rarest_shared_genre_as_its_context():
    contexts = Contexts.of(Ragged.of([[0, 1], [0, 1, 2], [0], []]), CPU)
    messages = contexts.messages(torch.tensor([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]))
    assert (contexts.of_item.view(-1)[messages] - 1).tolist() == [
        [1, 0, -1],
        [1, 0, -1],
        [0, 0, -1],
        [1, 2, 0],
    ]


def test_a_block_holds_the_neighbours_of_neighbours():
    bipartite = graph_of([[0, 1], [1, 2], [2, 3]], 4)
    found = most_visited(WindowWalk(bipartite, 1, 1), range(2), 3)
    graph = ItemGraph.of(bipartite, found, Contexts.of(Ragged.of([[]] * 4), CPU))
    assert [graph.block(torch.tensor([0]), layers).inputs.tolist() for layers in (1, 2)] == [
        [0, 1],
        [0, 1, 2],
    ]
    assert graph.degrees.tolist() == [[0, 1, 2, 1], [1, 1, 1, 1], [1, 2, 1, 0], [1, 2, 2, 1]]
