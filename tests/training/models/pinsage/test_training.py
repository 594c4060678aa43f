"""One contract for every item model, on planted clubs."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.features import Featuriser
from sagerec_training.models.pinsage.features import embed_texts
from sagerec_training.models.pinsage.settings import ItemSettings
from sagerec_training.nn.runtime import Runtime, prefetched
from tests import planted
from tests.training.models.runs import trainer_for

QUICK = ItemSettings(steps=40, batch_size=256, negatives=64, dimensions=32, neighbours=10)
PAPER = QUICK.as_published().model_copy(update={"steps": 100})
# Genres say nothing of the clubs here, so that only the graph can reveal them.
UNTELLING = [(str(n), "", [planted.GENRES[n // 4 % 4]]) for n in range(120)]


def trial(data, name="multisage", settings=QUICK, sampler="torch"):
    trainer = trainer_for(name, data, items=settings, sampler=sampler)
    return trainer.fit(trainer.job.trial)


def share_in_club(data, learned, asked=range(120)):
    clubs = np.array([int(id) % 4 for id in data.item_ids])
    rows = np.array([data.item_ids.row(str(n)) for n in asked])
    top = np.argsort(-learned.tables["queries"][rows] @ learned.vectors[:, :-1].T)[:, :10]
    return (clubs[top] == clubs[rows, None]).mean()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("multisage", QUICK),
        ("pinsage", QUICK),
        ("multisage", QUICK.model_copy(update={"layers": 2, "walk": "uniform", "heads": 4})),
        ("pinsage", PAPER),
        ("multisage", PAPER),
    ],
)
def test_neighbours_come_from_the_same_club(name, settings):
    data = planted.dataset(UNTELLING)
    learned = trial(data, name, settings)
    assert share_in_club(data, learned) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_dgl_neighbourhoods_train_too(monkeypatch):
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    pytest.importorskip("dgl", reason='pip install ".[dgl]"')
    data = planted.dataset(UNTELLING)
    assert share_in_club(data, trial(data, sampler="dgl")) > 0.9


def test_each_trained_mask_turns_queries_towards_its_own_genre():
    learned = trial(planted.dataset(UNTELLING), settings=QUICK.model_copy(update={"steps": 120}))
    queries, scales, shifts = (learned.tables[name] for name in ("queries", "mask_scales", "mask_shifts"))
    genres = np.array(
        [sorted(planted.GENRES).index(names[0]) for names in planted.dataset(UNTELLING).items.genres]
    )
    centres = np.stack([learned.vectors[genres == genre, :-1].mean(0) for genre in range(4)])
    turns = (queries[:, None] * scales + shifts - queries[:, None]).mean(0)
    assert (turns @ (centres - centres.mean(0)).T).argmax(1).tolist() == [0, 1, 2, 3]


def test_the_direction_of_time_is_learned():
    events = [(f"u{u}", str((u + step) % 120), step) for u in range(600) for step in range(4)]
    data = planted.dataset(UNTELLING, events)
    learned = trial(data, settings=QUICK.model_copy(update={"steps": 150}))
    rows = np.array([data.item_ids.row(str(n)) for n in range(120)])
    cosines = learned.tables["queries"] @ learned.vectors[:, :-1].T
    assert (cosines[rows, np.roll(rows, -1)] > cosines[rows, np.roll(rows, 1)]).mean() > 0.7


def described(kind):
    """Items 120 to 139 were never taken, and only one kind of feature tells their club."""
    data = planted.dataset([(str(n), "", []) for n in range(140)])
    clubs = np.array([int(id) % 4 for id in data.item_ids])
    words = [["garden hose", "violin strings", "running shoes", "chocolate cake"][club] for club in clubs]
    noise = np.random.default_rng(0).normal(0, 0.1, (140, 4))
    columns = {
        "titles": words,
        "descriptions": [f"The best {word}." for word in words],
        "tags": [[word] for word in words],
        "vectors": (np.eye(4)[clubs] + noise).astype(np.float32),
    }
    return replace(data, items=replace(data.items, **{kind: columns[kind]}))


@pytest.mark.parametrize("kind", ["titles", "descriptions", "tags", "vectors"])
def test_features_place_an_item_that_nobody_took(kind):
    data = described(kind)
    assert share_in_club(data, trial(data, "pinsage"), range(120, 140)) > 0.9


@pytest.mark.filterwarnings("ignore")
def test_a_text_model_in_a_folder_embeds_the_descriptions(tmp_path, monkeypatch):
    library = pytest.importorskip("sentence_transformers", reason='pip install ".[text]"')
    from sentence_transformers.sentence_transformer.modules import BoW

    library.SentenceTransformer(modules=[BoW(["garden", "violin", "running", "chocolate"])]).save(
        str(tmp_path / "m")
    )
    data = described("descriptions")
    # So that only the text model reads the descriptions.
    monkeypatch.setattr(Featuriser, "term_bags", lambda *_: [])
    learned = trial(data, "pinsage", QUICK.model_copy(update={"text_model": str(tmp_path / "m")}))
    assert share_in_club(data, learned, range(120, 140)) > 0.9
    assert learned.content.vectors.any(1).all()
    with pytest.raises(TrainingError, match="can't load the text model"):
        embed_texts(data.items, str(tmp_path / "missing"), Runtime())


def test_no_link_rests_on_fewer_than_three_people():
    data = planted.dataset(events=planted.interactions(length=4))
    tables = trial(data).tables
    takers = data.histories.items.inverted(120)
    owners = np.repeat(np.arange(120), np.diff(tables["link_offsets"]))
    both = [
        len(np.intersect1d(takers[a], takers[b])) for a, b in zip(owners, tables["link_rows"], strict=True)
    ]
    assert min(both) >= 3
    assert (tables["link_bonuses"] > 0).all()


def test_producers_are_taken_in_turn():
    producers = [((torch.tensor(n),) for n in range(first, 100, 3)) for first in range(3)]
    batches = prefetched(producers, torch.device("cpu"))
    assert [int(next(batches)[0]) for _ in range(10)] == list(range(10))
