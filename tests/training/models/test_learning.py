"""One contract for every people model, on planted data."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from sagerec_training.evaluation.people import hold_out_latest, next_items

from sagerec_training.models.gcl4sr import trainer
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.gcl4sr.trainer import learn_histories
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.models.lightgcn.trainer import learn_users
from sagerec_training.nn.runtime import Runtime
from tests import planted

USERS = UserSettings(steps=30, dimensions=32, learning_rate=0.03)
HISTORIES = HistorySettings(steps=80, dimensions=16, length=8, neighbours=3, dropout=0.1, learning_rate=0.03)
# Nobody takes item 120, and everyone dislikes 121.
CLUBS = planted.dataset(
    planted.catalogue(122), planted.interactions() + [(f"u{n}", "121", 1, 0) for n in range(200)]
)
# Each user walks a stretch of a ring of 40 items, so only the order tells what comes next.
RING = planted.dataset(
    planted.catalogue(41), [(f"u{n}", str((n + step) % 40), step) for n in range(300) for step in range(10)]
)


def split_of(data):
    return hold_out_latest(data.histories, data.user_ids.hashes, 0)


@cache
def ring_models():
    return learn_histories(RING.histories, split_of(RING), HISTORIES, "default", Runtime())


def queries_of(learned, pasts, people=None):
    session = onnxruntime.InferenceSession(learned.network)
    people = np.zeros_like(learned.tables["people"][: len(pasts)]) if people is None else people
    asked = zip(pasts, people, strict=True)
    return np.stack([session.run(None, {"items": np.array(p, np.int64), "person": u})[0] for p, u in asked])


@pytest.fixture
def unexported(monkeypatch):
    """The network itself takes the place of its export, which costs seconds."""
    monkeypatch.setattr(trainer, "to_onnx", lambda reader, *_: reader)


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
    trial, final = learn_users(name, CLUBS.histories, split_of(CLUBS), USERS, recipe, Runtime())
    items, clubs = np.array([int(id) for id in CLUBS.item_ids]), [int(id[1:]) % 4 for id in CLUBS.user_ids]
    top = items[np.argsort(-final.tables["queries"] @ final.vectors.T)[:, :15]]
    assert np.mean(top % 4 == np.array(clubs)[:, None]) > 0.95
    assert top.max() < 120
    assert not final.vectors[items >= 120].any()
    assert final.curve == trial.curve
    assert all(point.validation > 0 for point in trial.curve)


@pytest.mark.parametrize("length", [1, 2, 5, 8])
def test_the_exported_network_follows_the_order_without_a_user(length):
    _, final = ring_models()
    assert share_of_successors(final, queries_of(final, stretches(length)), stretches(length)) > 0.9


def test_the_exported_network_scores_as_validation_did():
    trial, _ = ring_models()
    split = split_of(RING)
    questions = next_items(split.validation, split.train)
    pasts = [questions.pasts[n] for n in range(len(questions.users))]
    people = trial.tables["people"][questions.users]
    queries = queries_of(trial, [past[-8:] for past in pasts], people)
    score = trainer.ndcg(torch.tensor(queries), torch.tensor(trial.vectors), questions)
    assert score == pytest.approx(max(point.validation for point in trial.curve), abs=1e-3)
    assert not np.allclose(queries, queries_of(trial, [past[-8:] for past in pasts]))


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize(("recipe", "changes"), [("paper", {}), ("default", {"neighbours": 0})])
def test_the_other_forms_of_gcl4sr_follow_the_order_too(recipe, changes):
    settings = HISTORIES.model_copy(update=changes)
    _, final = learn_histories(RING.histories, None, settings, recipe, Runtime())
    with torch.no_grad():
        queries = [final.network(torch.tensor(past), torch.zeros(16)) for past in stretches(3)]
    assert share_of_successors(final, torch.stack(queries).numpy(), stretches(3)) > 0.9


def learn(name, histories, split, seed=0):
    if name == "gcl4sr":
        return learn_histories(
            histories, split, HISTORIES.model_copy(update={"steps": 4}), "default", Runtime(seed)
        )
    return learn_users(
        name, histories, split, USERS.model_copy(update={"steps": 4}), "default", Runtime(seed)
    )


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("name", ["ngcf", "lightgcn", "gcl4sr"])
def test_the_trial_depends_on_the_seed_and_never_on_the_test_part(name):
    split = split_of(CLUBS)
    trial, final = learn(name, CLUBS.histories, split)
    blind = type(split)(split.train, split.validation, split.validation, "")
    same, lesser = learn(name, split.train, blind)
    assert np.array_equal(trial.vectors, same.vectors)
    assert not np.array_equal(final.vectors, lesser.vectors)
    assert not np.array_equal(trial.vectors, learn(name, CLUBS.histories, split, seed=1)[0].vectors)


@pytest.mark.usefixtures("unexported")
@pytest.mark.parametrize("name", ["ngcf", "lightgcn", "gcl4sr"])
def test_one_user_who_took_every_item_is_enough(name):
    data = planted.dataset([(id, "", []) for id in "ab"], [("u", "a", 1), ("u", "b", 2)])
    trial, final = learn(name, data.histories, split_of(data))
    assert trial is None
    assert len(final.vectors) == 2
    assert all(0 <= point.loss < 10 for point in final.curve)
