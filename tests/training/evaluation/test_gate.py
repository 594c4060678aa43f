from math import exp

import numpy as np
import pytest

from sagerec_index.schema.manifest import Contents, DataSummary, Evaluation, Figure, Model
from sagerec_index.store.ledger import Reference
from sagerec_index.store.settings import StoreSettings
from sagerec_training.evaluation.gate import judge

LIMITS = StoreSettings()
SIZES = {"users": 1000, "items": 500, "active_items": 400, "interactions": 20_000}


def run(lift=2.0, error=0.02, task="items", **sizes):
    """`error` is the standard error of the lift's logarithm."""
    evaluation = None
    if lift:
        figure = Figure(value=lift, low=lift / exp(1.96 * error), high=lift * exp(1.96 * error))
        evaluation = Evaluation(split="", people=100, k=10, methods={}, lift=figure)
    models = {task: Model(name="model", evaluation=evaluation)}
    return Contents(data=DataSummary(fingerprint="", **SIZES | sizes), settings={}, models=models)


def verdicts(runs):
    reference = Reference()
    for contents in runs:
        verdict = judge(contents, reference, LIMITS)
        reference = reference if verdict.result == "rejected" else verdict.reference
        yield verdict


def rejections(runs):
    return [verdict.result == "rejected" for verdict in verdicts(runs)]


def test_a_first_version_passes_however_poor():
    assert rejections([run(0.5, users=2)]) == rejections([run(None)]) == [False]


@pytest.mark.parametrize("size", SIZES)
def test_collapsed_data_is_rejected(size):
    assert rejections([run(), run(**{size: SIZES[size] // 2}), run(**{size: SIZES[size] * 4 // 5})]) == [
        0,
        1,
        0,
    ]


def test_tiny_data_may_lose_an_item():
    assert rejections([run(None, items=3), run(None, items=2)]) == [False, False]


@pytest.mark.parametrize("task", ["items", "users", "histories"])
def test_the_reasons_give_the_figures(task):
    assert list(verdicts([run(task=task), run(1.0, task=task, users=100)]))[1].reasons == [
        "the data has 100 users, down 90% from 1,000",
        "model's lift over popularity fell to 1.00 (0.96 to 1.04) from 2.00 (1.92 to 2.08)",
    ]


@pytest.mark.parametrize("error", [0.02, 0.1, 0.3])
def test_noise_alone_hardly_ever_blocks_a_run(error):
    years = 2 * np.exp(error * np.random.default_rng(0).standard_normal((5, 365)))
    assert np.mean([rejections(run(lift, error) for lift in year) for year in years]) < 0.01


def test_a_slow_slide_of_lift_is_stopped():
    lifts = 3 * 0.99 ** np.arange(100)
    rejected = rejections(map(run, lifts))
    assert not any(rejected[:10])
    assert all(rejected[20:])


def test_a_slide_from_a_level_that_was_reached_later_is_stopped():
    assert rejections(map(run, [2] * 5 + [4] * 5 + [3.8, 3.5, 3.2, 2.9]))[-4:] == [0, 0, 1, 1]


def test_a_slow_slide_of_size_is_stopped():
    assert rejections(run(interactions=int(20_000 * 0.9**n)) for n in range(5)) == [0, 0, 0, 1, 1]


def test_forcing_keeps_the_reasons_and_resets_the_reference():
    worse = run(1.0, users=100)
    forced = judge(worse, next(verdicts([run()])).reference, LIMITS, force=True)
    assert (forced.result, len(forced.reasons)) == ("forced", 2)
    assert judge(worse, forced.reference, LIMITS).result == "passed"


def test_losing_the_evaluation_is_rejected_if_it_had_shown_anything():
    assert rejections([run(), run(None)]) == [False, True]
    assert rejections([run(1.1, error=0.4), run(None)]) == [False, False]


def test_a_model_that_was_left_out_for_a_while_is_still_held_to_its_lift():
    assert rejections([run(task="users"), run(), run(1.0, task="users")]) == [False, False, True]
