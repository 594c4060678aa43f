import numpy as np
import pytest

from sagerec_index.experiments.sequential_test import difference_interval, is_imbalanced, verdict_of
from sagerec_index.schema.experiments import ArmCounts


def simulated(rate_a, rate_b, people, share=0.5, experiments=1000, looks=30):
    """For each experiment, the arms at each of its looks."""
    rng = np.random.default_rng(0)
    in_b = rng.binomial(people // looks, share, (experiments, looks))
    in_a = people // looks - in_b
    counts = np.stack([in_a, rng.binomial(in_a, rate_a), in_b, rng.binomial(in_b, rate_b)], -1).cumsum(1)
    for experiment in counts.tolist():
        yield [
            (ArmCounts(people=a, converted=x), ArmCounts(people=b, converted=y)) for a, x, b, y in experiment
        ]


def verdicts(looks):
    return {verdict_of(difference_interval(*arms)) for arms in looks} - {"undecided"}


@pytest.mark.parametrize(
    ("rate", "people", "share"),
    [(0.1, 20_000, 0.5), (0.5, 300, 0.5), (0.002, 100_000, 0.05), (0.1, 10_000_000, 0.9)],
)
def test_equal_arms_seldom_get_a_verdict_however_often_one_looks(rate, people, share):
    experiments = list(simulated(rate, rate, people, share))
    assert sum(bool(verdicts(looks)) for looks in experiments) <= 50
    assert sum(any(is_imbalanced(*arms, share) for arms in looks) for looks in experiments) <= 2


def test_a_gain_from_10_to_12_percent_is_found_and_lies_in_the_interval():
    experiments = list(simulated(0.1, 0.12, 20_000))
    found = [verdicts(looks) for looks in experiments]
    assert found.count({"b"}) >= 930  # docs/experiments.md quotes this
    assert found.count({"b"}) + found.count(set()) == 1000
    intervals = [[difference_interval(*arms) for arms in looks] for looks in experiments]
    assert sum(all(low < 0.02 < high for low, high in own) for own in intervals) >= 950


def test_a_loss_is_a_verdict_for_a_and_a_handful_of_people_is_none():
    many, few = ArmCounts(people=1000, converted=300), ArmCounts(people=1000, converted=100)
    assert verdict_of(difference_interval(many, few)) == "a"
    assert difference_interval(ArmCounts(), ArmCounts()) is None
    assert difference_interval(ArmCounts(people=4, converted=4), ArmCounts(people=4)) is None


def test_arms_that_do_not_fit_the_share_are_noticed():
    assert is_imbalanced(ArmCounts(people=5500), ArmCounts(people=4500), 0.5)
    assert not is_imbalanced(ArmCounts(people=9000), ArmCounts(people=1000), 0.1)
    assert not is_imbalanced(ArmCounts(), ArmCounts(), 0.5)
