from math import exp

import numpy as np
import pytest

from sagerec_index.schema.manifest import Contents, DataSummary, Evaluation, Figure, Model
from sagerec_index.store.ledger import Reference
from sagerec_index.store.settings import StoreSettings
from sagerec_training.evaluation.gate import judge

LIMITS = StoreSettings()
SIZES = {"users": 1000, "items": 500, "active_items": 400, "interactions": 20_000}


def run(lift=2.0, error=0.02, task="items", split="users", gated=True, **data):
    """`error` is the standard error of the lift's logarithm."""
    evaluations = {}
    if lift:
        figure = Figure(value=lift, low=lift / exp(1.96 * error), high=lift * exp(1.96 * error))
        evaluations[task] = Evaluation(split=split, people=100, k=10, methods={}, lift=figure, gated=gated)
    summary = DataSummary(fingerprint="", **SIZES | data)
    return Contents(data=summary, settings={}, models={"model": Model(name="model")}, evaluations=evaluations)


def verdicts(runs, reference=Reference()):  # noqa: B008 (it is immutable)
    for contents in runs:
        verdict = judge(contents, reference, LIMITS)
        reference = reference if verdict.result == "rejected" else verdict.reference
        yield verdict


def rejections(*arguments):
    return [verdict.result == "rejected" for verdict in verdicts(*arguments)]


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
        "the data has 100 users from files, down 90% from 1,000",
        f"the '{task}' lists' lift over popularity fell to 1.00 (0.96 to 1.04) from 2.00 (1.92 to 2.08)",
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


@pytest.mark.parametrize("counts", [{}, {"items with the attribute price": 50}])
def test_a_count_that_collapses_or_vanishes_is_rejected(counts):
    assert rejections([run(counts={"items with the attribute price": 500}), run(counts=counts)]) == [0, 1]


def test_only_the_files_are_held_to_their_size():
    files = {f"{what} from files": 400 for what in ("events", "users", "items", "items with events")}
    after_retention = run(counts=files, **dict.fromkeys(SIZES, 100))
    truncated = run(counts=files | {"events from files": 200}, interactions=90_000)
    assert rejections([run(counts=files), after_retention, truncated]) == [0, 0, 1]


def test_lifts_are_compared_on_the_same_holdout_alone():
    assert rejections([run(4), run(2, split="time"), run(1, split="time")]) == [0, 0, 1]
    assert rejections([run(4, gated=False), run(1, gated=False), run(None)]) == [0, 0, 0]


def test_a_reference_of_format_1_still_guards_the_sizes_but_not_the_lifts():
    lift = run(4).evaluations["items"].lift
    old = Reference(sizes=SIZES, lifts={"items": {"recent": [lift], "peak": lift}})
    truncated = run(counts={"events from files": 5000}, interactions=30_000)
    assert rejections([truncated, run(2), truncated, run(1)], old) == [1, 0, 1, 1]
    assert rejections([run(None)], old) == [0]
