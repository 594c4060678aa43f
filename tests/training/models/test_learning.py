"""One contract for every people model, on planted data."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch

from sagerec_training.data.questions import next_items
from sagerec_training.data.splits import split_of
from sagerec_training.models.gcl4sr import trainer as gcl4sr
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.nn.trainer import validation_ndcg
from tests import planted
from tests.training.models.runs import trainer_for

USERS = UserSettings(steps=30, dimensions=32, learning_rate=0.03)
HISTORIES = HistorySettings(steps=80, dimensions=16, length=8, neighbours=3, dropout=0.1, learning_rate=0.03)
# Nobody takes item 120, and everyone dislikes 121.
CLUBS = planted.dataset(
    planted.catalogue(122), planted.interactions() + [(f"u{n}", "121", 1, 0) for n in range(200)]
)
# Each user walks a stretch of a ring of 40 items, so only the order tells what comes next.
RING = planted.dataset(
    [(str(n), "", []) for n in range(41)],
    [(f"u{n}", str((n + step) % 40), step) for n in range(300) for step in range(10)],
)


def trial_and_final(name, data, **settings):
    trainer = trainer_for(name, data, **({"users": USERS, "histories": HISTORIES} | settings))
    return trainer.job.trial and trainer.fit(trainer.job.trial), trainer.fit(trainer.job.final)


@cache
def ring_models():
    return trial_and_final("gcl4sr", RING)


def queries_of(learned, pasts, people=None):
    session = onnxruntime.InferenceSession(learned.network)
    people = np.zeros_like(learned.tables["people"][: len(pasts)]) if people is None else people
    asked = zip(pasts, people, strict=True)
    return np.stack([session.run(None, {"items": np.array(p, np.int64), "person": u})[0] for p, u in asked])


@pytest.fixture
def unexported(monkeypatch):
    """The network itself takes the place of its export, which costs seconds."""
    monkeypatch.setattr(gcl4sr, "to_onnx", lambda network, *_: network)


def share_of_successors(learned, queries, pasts):
    scores = queries @ learned.vectors.T
    for row, past in zip(scores, pasts, strict=True):
        row[past] = -np.inf
    number = np.array([int(id) for id in RING.item_ids])
    return np.mean(number[scores.argmax(1)] == (number[[past[-1] for past in pasts]] + 1) % 40)


def stretches(length):
    return [[RING.item_ids.row(str((n + step) % 40)) for step in range(length)] for n in range(40)]


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("name", ["ngcf", "lightgcn"])
def test_a_user_gets_items_of_their_club_and_none_that_nobody_liked(name, recipe):
    trial, final = trial_and_final(name, CLUBS, recipe=recipe)
    items, clubs = np.array([int(id) for id in CLUBS.item_ids]), [int(id[1:]) % 4 for id in CLUBS.user_ids]
    top = items[np.argsort(-final.tables["queries"] @ final.vectors.T)[:, :15]]
    assert np.mean(top % 4 == np.array(clubs)[:, None]) > 0.95
    assert top.max() < 120
    assert not final.vectors[items >= 120].any()
    assert final.curve == trial.curve
    summed = np.stack(
        [
            final.tables["messages"][row].sum(0)
            for row in map(CLUBS.histories.liked().items.__getitem__, range(200))
        ]
    )
    queries = final.tables["queries"][:, :-1]
    cosines = np.vecdot(summed, queries) / np.linalg.norm(summed, axis=1) / np.linalg.norm(queries, axis=1)
    assert recipe == "paper" or cosines.min() > 0.95
    assert all(point.validation > 0 for point in trial.curve)


@pytest.mark.parametrize("length", [1, 2, 5, 8])
def test_the_exported_network_follows_the_order_without_a_user(length):
    _, final = ring_models()
    assert share_of_successors(final, queries_of(final, stretches(length)), stretches(length)) > 0.9


def test_the_exported_network_scores_as_validation_did():
    trial, _ = ring_models()
    data = split_of(RING, 0).training()
    questions = next_items(data.validation, data.histories)
    pasts = [questions.pasts[n] for n in range(len(questions.users))]
    people = trial.tables["people"][questions.users]
    queries = queries_of(trial, [past[-8:] for past in pasts], people)
    score = validation_ndcg(torch.tensor(queries), torch.tensor(trial.vectors), questions)
    assert score == pytest.approx(max(point.validation for point in trial.curve), abs=1e-3)
    assert not np.allclose(queries, queries_of(trial, [past[-8:] for past in pasts]))


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize(("recipe", "changes"), [("paper", {}), ("default", {"neighbours": 0})])
def test_the_other_forms_of_gcl4sr_follow_the_order_too(recipe, changes):
    settings = HISTORIES.model_copy(update=changes)
    _, final = trial_and_final("gcl4sr", RING, histories=settings, recipe=recipe)
    with torch.no_grad():
        queries = [final.network(torch.tensor(past), torch.zeros(16)) for past in stretches(3)]
    assert share_of_successors(final, torch.stack(queries).numpy(), stretches(3)) > 0.9


@pytest.mark.usefixtures("unexported")
def test_genres_tell_gcl4sr_what_follows_an_item_that_was_only_taken_alone():
    lone = [(f"lone{n}", str(n), 1_600_000_000) for n in range(120, 128)]
    data = planted.dataset(planted.catalogue(128), planted.interactions() + lone)
    clubs, shares = np.array([int(id) % 4 for id in data.item_ids]), []
    rows = [data.item_ids.row(str(n)) for n in range(120, 128)]
    is_lone = np.isin(np.arange(128), rows)
    for weight in (1, 0):
        trainer = trainer_for(
            "gcl4sr", data, histories=HISTORIES.model_copy(update={"genre_weight": weight, "steps": 30})
        )
        learned = trainer.fit(trainer.job.final)
        queries = [learned.network(torch.tensor([row]), torch.zeros(16)).detach().numpy() for row in rows]
        shares.append(
            np.mean(
                clubs[np.argsort(-np.stack(queries) @ learned.vectors.T + 100 * is_lone)[:, :10]]
                == clubs[rows, None]
            )
        )
    assert shares[0] > 0.7 > 0.5 > shares[1], shares


BRIEF = {
    "users": USERS.model_copy(update={"steps": 4}),
    "histories": HISTORIES.model_copy(update={"steps": 4}),
}


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("name", ["ngcf", "lightgcn", "gcl4sr"])
def test_the_trial_depends_on_the_seed_and_never_on_what_is_held_out(name):
    trial, final = trial_and_final(name, CLUBS, **BRIEF)
    fewer = planted.dataset(planted.catalogue(122), planted.interactions(length=3))
    other = trainer_for(name, fewer, **BRIEF)
    assert np.array_equal(trial.vectors, other.fit(split_of(CLUBS, 0).training()).vectors)
    assert not np.array_equal(trial.vectors, final.vectors)
    assert not np.array_equal(trial.vectors, trial_and_final(name, CLUBS, seed=1, **BRIEF)[0].vectors)


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("name", ["ngcf", "lightgcn", "gcl4sr"])
def test_one_user_who_took_every_item_is_enough(name):
    data = planted.dataset([(id, "", []) for id in "ab"], [("u", "a", 1), ("u", "b", 2)])
    trial, final = trial_and_final(name, data, **BRIEF)
    assert trial is None
    assert len(final.vectors) == 2
    assert all(0 <= point.loss < 10 for point in final.curve)
