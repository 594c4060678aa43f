from dataclasses import replace

import numpy as np
import pytest

from sagerec_index.version.arrays import Ragged
from sagerec_training.data.histories import Histories
from sagerec_training.data.questions import later_items, next_items
from sagerec_training.data.splits import Part, TrainingData, split_of
from tests import planted

# Each user comes a minute after the one before, and takes two items a day.
EVENTS = [
    (user, item, n % 12 // 2 * 86_400 + n // 12 * 60)
    for n, (user, item, _) in enumerate(planted.interactions(users=400))
]


def people_in(split, part):
    return {split.dataset.user_ids[user] for user in split.events(part).owners.tolist()}


def test_whatever_is_held_out_comes_after_a_persons_training_events():
    split = split_of(planted.dataset(events=EVENTS), 0)
    train = split.events(Part.TRAIN)
    for part in (Part.VALIDATION, Part.TEST, Part.FUTURE):
        held = split.events(part)
        assert len(people_in(split, part)) > 40
        assert all(train[user]["time"].max() < held[user]["time"].min() for user in held.owners.tolist())
    assert not people_in(split, Part.VALIDATION) & people_in(split, Part.TEST)
    future = split.events(Part.FUTURE).values["time"]
    assert len(future) == pytest.approx(0.05 * len(EVENTS), abs=3)
    assert future.min() > split.dataset.events.values["time"][split.parts != Part.FUTURE].max()


def test_a_later_dislike_or_weight_does_not_reach_back_into_training():
    (user, first, _), (_, second, _) = EVENTS[:2]
    data = planted.dataset(events=[*EVENTS, (user, first, 10**7, 0), (user, second, 10**7, 5)])

    def weights(histories):
        owner = histories.items.owners == data.user_ids.row(user)
        return [
            histories.weights[owner & (histories.items.values == data.item_ids.row(id))].item()
            for id in (first, second)
        ]

    assert weights(split_of(data, 0).training().histories) == [1, 1]
    assert weights(data.histories) == [0, 5]


def test_the_same_people_are_tested_after_the_data_grows():
    tested = people_in(split_of(planted.dataset(events=EVENTS), 0), Part.TEST)
    grown = planted.dataset(
        events=EVENTS + [(f"new{n}", item, int(item)) for n in range(50) for item in "12"]
    )
    assert tested == {id for id in people_in(split_of(grown, 0), Part.TEST) if not id.startswith("new")}
    assert tested != people_in(split_of(planted.dataset(events=EVENTS), 1), Part.TEST)


def test_without_times_people_lose_some_items_and_there_is_no_future():
    split = split_of(planted.dataset(events=EVENTS, timed=False), 0)
    assert set(split.events(Part.TEST).lengths.tolist()) == {0, 3}
    assert not people_in(split, Part.FUTURE)


def test_tiny_data_spares_nothing():
    assert split_of(planted.dataset(events=planted.interactions(users=20)), 0) is None


def test_only_the_latest_events_of_a_crawler_are_trained_on():
    data = planted.dataset(planted.catalogue(500), [("bot", str(n), n) for n in range(500)] + [("u", "1", 1)])
    bot = data.user_ids.row("bot")
    kept = TrainingData.of(replace(data, crawlers=[bot])).histories.items
    assert [data.item_ids[row] for row in kept[bot].tolist()] == [str(n) for n in range(300, 500)]
    assert len(kept.values) == 201


def test_questions_hold_only_earlier_likes():
    def histories(lists):
        items = Ragged.of(lists)
        return Histories(items, (items.values != 9).astype(np.float32), None, 10)

    def spelled(questions):
        rows = enumerate(questions.users.tolist())
        return [(user, questions.pasts[n].tolist(), questions.wanted[n].tolist()) for n, user in rows]

    known, held_out = histories([[1, 9, 2], [], [2]]), histories([[3, 9, 1, 4], [5, 6], []])
    assert spelled(later_items(held_out, known)) == [(0, [1, 2], [3, 4])]
    assert spelled(next_items(held_out, known)) == [(0, [1, 2], [3]), (0, [1, 2, 3], [4]), (1, [5], [6])]
