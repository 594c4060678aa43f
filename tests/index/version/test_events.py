import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.schema.events import EventRules, LoggedEvent
from sagerec_index.version.events import SECOND, already_known, from_log, history_of

RULES = EventRules(min_rating=3, unrated=(0,), weights={"view": 0.2}, meanings={"Retoure": "return"})


def records(*events):
    """Each is a dict of an event's fields. By default they concern item 0, a day apart."""
    logged = [
        LoggedEvent(
            0,
            "u",
            "",
            SECOND * e.get("at", 86_400 * n),
            *map(e.get, ("event", "rating", "quantity", "order")),
        )
        for n, e in enumerate(events)
    ]
    return from_log(RULES, logged, np.array([event.get("item", 0) for event in events], int))


def spelled(text):
    """A number with a sign is a quantity, one without is a rating, and anything else is a type."""
    for word in text.split():
        yield (
            {"quantity": float(word)}
            if word[0] in "+-"
            else {"rating": float(word)}
            if word.isdigit()
            else {"event": word}
        )


@pytest.mark.parametrize(
    ("story", "weight"),
    [
        ("view", 0.2),
        ("view purchase view", 1),
        ("+100 +100 -1", 1),
        ("+100 +100 -199 -1", 0),
        ("+0.1 +0.2 -0.3", 0),
        ("+3 refund", 0),
        ("+3 -3 +1", 1),
        ("-5 +1 +1 -1", 1),
        ("cancelled paid paid", 1),
        ("paid wc-refunded", 0),
        ("paid partially_refunded", 1),
        ("paid ReturnRejected", 1),
        ("paid ordercancelled", 0),
        ("Kauf Retoure", 0),
        ("failed", 0),
        ("remove_from_cart", 0),
        ("paid failed", 1),
        ("1 view", 0),
        ("dislike view addToCart click", 0),
        ("dislike purchase", 1),
        ("1 4", 1),
        ("5 2", 0),
        ("2 0", 0),
        ("0", 1),
    ],
)
def test_what_a_story_comes_to(story, weight):
    assert history_of(records(*spelled(story))).weights == pytest.approx([weight])


@pytest.mark.parametrize(
    ("bought", "event", "order", "weight"),
    [
        ("1", "cancelled", "2", 1),
        ("1", "refunded", "1", 0),
        ("1", "return", "R7", 0),
        (None, "refunded", "2", 0),
    ],
)
def test_a_status_undoes_only_its_own_order(bought, event, order, weight):
    events = records({"event": "paid", "order": bought}, {"event": event, "order": order, "quantity": 1})
    assert history_of(events).weights.tolist() == [weight]


def test_an_item_stands_where_it_was_first_liked():
    events = records({"event": "cancelled"}, {"item": 1}, {"event": "paid"}, {"event": "paid"})
    history = history_of(events)
    assert history.firsts.tolist() == [1, 2]
    assert history.is_liked.tolist() == [False, True, True, True]


def test_no_events_are_no_history():
    assert [len(part) for part in history_of(records())] == [0, 0, 0]


stories = st.lists(
    st.fixed_dictionaries(
        {"item": st.integers(0, 2)},
        optional={
            "event": st.sampled_from(["view", "paid", "refund", "dislike"]),
            "quantity": st.integers(-2, 2),
            "order": st.sampled_from("ab"),
            "at": st.integers(0, 200),
        },
    ),
    max_size=8,
)
quick = settings(max_examples=150, derandomize=True, deadline=None)


@quick
@given(st.lists(stories, min_size=1, max_size=4))
def test_many_people_at_once_come_to_what_each_does_alone(people):
    parts = [records(*story) for story in people]
    users = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    together = history_of(np.concatenate(parts), users)
    assert together.weights.tolist() == [w for part in parts for w in history_of(part).weights.tolist()]


@quick
@given(stories, stories)
def test_an_event_is_known_if_a_row_is_the_same(sent, exported):
    def same(a, b):
        agree = a["type"] == b["type"] or not a["type"] or not b["type"]
        close = abs(a["time"] - b["time"]) <= 60 * SECOND or 0 < a["order"] == b["order"]
        return a["item"] == b["item"] and (a["kind"] > 1) == (b["kind"] > 1) and agree and close

    new, known = records(*sent), records(*exported)
    found = already_known(new, np.zeros(len(new), int), known, np.zeros(len(known), int))
    assert found.tolist() == [any(same(a, b) for b in known) for a in new]
    assert not already_known(new, np.ones(len(new), int), known, np.zeros(len(known), int)).any()
