from itertools import repeat

import pytest
import torch

from sagerec_index.schema.errors import TrainingError
from sagerec_training.nn.loop import Schedule, minimise
from sagerec_training.nn.runtime import Runtime


class Slope(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.position = torch.nn.Parameter(torch.zeros(()))

    def forward(self, steepness):
        return -steepness * self.position


def test_training_stops_early_and_returns_to_its_best_state():
    model = Slope()
    curve = minimise(
        "slope",
        model,
        repeat(1),
        Schedule(100, 0.1, checks=20),
        Runtime(),
        lambda: -abs(model.position.item() - 1),
    )
    assert curve[-1].step < 50
    assert -abs(model.position.item() - 1) == pytest.approx(max(point.validation for point in curve))


def test_divergence_is_an_error():
    with pytest.raises(TrainingError, match="diverged"):
        minimise("slope", Slope(), repeat(torch.nan), Schedule(5, 0.1), Runtime())


def test_larger_groups_warm_up_longer_to_a_higher_rate():
    alone, group = ([Schedule(100, 1).rate(step, size) for step in range(1, 101)] for size in (1, 4))
    assert (alone.index(1), group.index(2)) == (9, 19)
