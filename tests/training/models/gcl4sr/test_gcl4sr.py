"""The transition graph, the auxiliary losses, and that no part sees what it must predict."""

from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.version.arrays import Ragged
from sagerec_index.version.features import Bags
from sagerec_training.data.histories import Histories
from sagerec_training.models.gcl4sr.attention import AttentionMask
from sagerec_training.models.gcl4sr.batches import sequence_batches
from sagerec_training.models.gcl4sr.objective import HistoryObjective, contrast, discrepancy
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.gcl4sr.transitions import FOLDS, TransitionGraph
from sagerec_training.nn.bipartite import Bipartite

SMALL = HistorySettings(dimensions=16, length=8, batch_size=64, neighbours=4)
ITEMS = 30
GENRES = Bags.unit(Ragged.of([[item % 3] for item in range(ITEMS)]), np.ones(3))


def graph_of(lists):
    items = Ragged.of(lists)
    histories = Histories(items, np.ones(len(items.values), np.float32), None, ITEMS)
    return Bipartite.of(histories, torch.device("cpu"))


def random_lists(seed=0):
    rng = np.random.default_rng(seed)
    return [rng.permutation(ITEMS)[: rng.integers(2, 14)].tolist() for _ in range(3 * FOLDS)]


def seeded():
    return torch.Generator().manual_seed(0)


def batches_of(lists):
    return sequence_batches(TransitionGraph(graph_of(lists)), SMALL, seeded())


def states_of(objective, batch):
    torch.manual_seed(0)
    return objective.encode(batch, AttentionMask.of(batch.segments))[2].states


def test_neighbours_weigh_what_the_papers_graph_says():
    lists = [[0, 1, 2, 3, 4], [2, 0], [2, 5]]
    found = TransitionGraph(graph_of(lists)).neighbours(torch.tensor([0]), 100_000, None, seeded())
    weights = torch.bincount(found.items[0], found.weights[0], minlength=6)
    # w(0, j) * (1 / degree(0) + 1 / degree(j))
    expected = torch.tensor([0, 1 * (1 / 2 + 1), (1 / 2 + 1) * (1 / 2 + 1 / 3), 1 / 3 * (1 / 2 + 1), 0, 0])
    torch.testing.assert_close(weights, expected / expected.sum(), atol=0.01, rtol=0)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, ITEMS - 1), max_size=6, unique=True), max_size=45), st.integers(0, 2))
def test_every_neighbour_is_a_real_transition_outside_the_hidden_fold(lists, fold):
    lists = [[0, 1], *lists]
    found = TransitionGraph(graph_of(lists)).neighbours(torch.arange(ITEMS), 8, fold, seeded())
    shown = [items for user, items in enumerate(lists) if user % FOLDS != fold]
    real = {(a, b) for items in shown for n, a in enumerate(items) for b in items[max(0, n - 3) : n + 4]}
    assert all(a == b or (a, b) in real for a, row in enumerate(found.items.tolist()) for b in row)
    torch.testing.assert_close(found.weights.sum(1), torch.ones(ITEMS))


@pytest.mark.parametrize("recipe", [SMALL, SMALL.as_published()])
@pytest.mark.parametrize("kept", [1, 3])
def test_no_state_depends_on_what_comes_next_through_attention_or_the_graph(recipe, kept):
    lists, others = random_lists(), random_lists()
    for user in range(0, len(lists), FOLDS):
        unused = [item for item in reversed(range(ITEMS)) if item not in lists[user]]
        others[user][kept:] = unused[: len(lists[user][kept:])]
    ours, theirs = next(batches_of(lists)), next(batches_of(others))
    assert torch.equal(ours.items, theirs.items)
    objective = HistoryObjective(len(lists), GENRES, recipe, torch.float32)
    before, after = states_of(objective, ours), states_of(objective, theirs)
    unchanged = ours.inputs == theirs.inputs
    assert (unchanged & (ours.targets != theirs.targets)).any()
    assert torch.equal(before[unchanged], after[unchanged])
    assert (before != after).any(2)[~unchanged].all()


def test_other_folds_reach_the_states_through_the_graph():
    lists = random_lists()
    others = [items if user % FOLDS == 0 else items[::-1][:2] for user, items in enumerate(lists)]
    objective = HistoryObjective(len(lists), GENRES, SMALL, torch.float32)
    ours = next(batches_of(lists))
    theirs = ours._replace(views=next(batches_of(others)).views)
    assert not torch.allclose(states_of(objective, ours), states_of(objective, theirs))


def test_a_history_that_fills_a_row_several_times_never_sees_its_own_future():
    batch = next(batches_of([[5, 6, 7, 8]]))
    inputs = batch.items[batch.inputs][0]
    assert inputs.tolist() == [5, 6, 7, 5, 6, 7, 5, 6]
    assert (inputs[:, None] >= inputs)[AttentionMask.of(batch.segments).visible[0]].all()


def test_batches_hold_every_transition_and_nothing_else():
    lists, found = random_lists(), set()
    for batch in islice(batches_of(lists), 3 * FOLDS):
        columns = batch.users, batch.items[batch.inputs], batch.items[batch.targets]
        found |= set(zip(*(column.flatten().tolist() for column in columns), strict=True))
    assert found == {(u, items[n], b) for u, items in enumerate(lists) for n, b in enumerate(items[1:])}


def test_every_part_is_trained():
    torch.manual_seed(0)
    objective = HistoryObjective(3 * FOLDS, GENRES, SMALL, torch.float32)
    objective.people.weight.data.normal_()
    objective(next(batches_of(random_lists()))).backward()
    assert [name for name, weight in objective.named_parameters() if not weight.grad.any()] == []


def test_the_auxiliary_losses_follow_their_equations():
    own, first, second = torch.randn(3, 1, 5, 4, generator=seeded())
    segments, parts = torch.tensor([[0, 0, 0, 1, 1]]), [slice(0, 3), slice(3, 5)]

    def kernel(a, b):
        return (-torch.cdist(a, b).square() / (2 * 4)).exp().mean()

    pairs = [(own[0, part], view[0, part]) for part in parts for view in (first, second)]
    mmd = sum(kernel(a, a) + kernel(b, b) - 2 * kernel(a, b) for a, b in pairs) / 2
    torch.testing.assert_close(discrepancy(own, [first, second], segments), mmd)

    ours, theirs = (torch.stack([view[0, part].mean(0) for part in parts]) for view in (first, second))
    logits = torch.cosine_similarity(ours[:, None], theirs[None], dim=2) / 0.5
    torch.testing.assert_close(contrast(first, second, segments), -logits.log_softmax(1).diag().mean())
