"""Compares two conversion rates in a way that stays valid however often one looks.

This is the mixture sequential probability ratio test, with a normal mixture (Robbins 1970; Johari et al.,
"Peeking at A/B tests", 2017). For an estimate of variance V and a mixture of variance T, the true value stays
within sqrt(V (1 + V/T) (ln(1 + T/V) - 2 ln alpha)) of the estimate at every look, with probability 1 - alpha.
"""

from math import log, log1p, sqrt

from sagerec_index.schema.experiments import ArmCounts, Verdict

_ALPHA = 0.05
_IMBALANCE_ALPHA = 0.001
_EFFECT_SIZE = 0.07  # in standard deviations. The test is at its sharpest for some thousands of people.
_MIN_EXPECTED = 5  # of each outcome in each arm, or the normal approximation fails


def difference_interval(a: ArmCounts, b: ArmCounts) -> tuple[float, float] | None:
    """Holds b's rate minus a's with 95% confidence. None while there are too few people to tell."""
    pooled = (a.converted + b.converted) / max(a.people + b.people, 1)
    if min(a.people, b.people) * min(pooled, 1 - pooled) < _MIN_EXPECTED:
        return None
    spread = pooled * (1 - pooled)
    # The first is right if the arms are equal, and the second if they aren't.
    variance = max(
        spread / a.people + spread / b.people, sum(x.rate * (1 - x.rate) / x.people for x in (a, b))
    )
    radius = _radius(variance, spread, _ALPHA)
    return max(b.rate - a.rate - radius, -1), min(b.rate - a.rate + radius, 1)


def verdict_of(interval: tuple[float, float] | None) -> Verdict:
    low, high = interval or (0, 0)
    return "b" if low > 0 else "a" if high < 0 else "undecided"


def is_imbalanced(a: ArmCounts, b: ArmCounts, share: float) -> bool:
    """Whether the arms' sizes don't fit the share of people that `b` should get: a sample ratio mismatch."""
    people, spread = a.people + b.people, share * (1 - share)
    return people > 0 and abs(b.people / people - share) > _radius(spread / people, spread, _IMBALANCE_ALPHA)


def _radius(variance: float, spread: float, alpha: float) -> float:
    """`spread` is the variance of one person's outcome."""
    ratio = _EFFECT_SIZE**2 * spread / variance
    return sqrt(variance * (1 + 1 / ratio) * (log1p(ratio) - 2 * log(alpha)))
