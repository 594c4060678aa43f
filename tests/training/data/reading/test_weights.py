import numpy as np
import pytest

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading.ratings import middle_of_scale
from tests.training.data.reading.shop import history, liked, note, read, read_tables, write


def weights(column, cells, **options):
    dataset, _ = read_tables(
        [("user", "item", column), *(("u", *row) for row in enumerate(cells))], **options
    )
    found = history(dataset, "u", dataset.histories.weights)
    return [found[str(at)] for at in range(len(cells))]


@pytest.mark.parametrize(
    ("uses", "middle"),
    [
        ({1: 6, 2: 11, 3: 26, 4: 35, 5: 22}, 3),
        ({0.5: 1, 2.5: 5, 3: 20, 5: 13}, 3),
        ({4: 5, 5: 5}, 3),
        ({-1: 30, 1: 10, 3: 100, 5: 200, 99: 1}, 3),
        ({1: 1, 5: 3, 8: 9, 10: 4}, 5.5),
        ({20: 1, 60: 3, 100: 2}, 50),
        ({0: 995, 1: 5}, 0.5),
        ({-1: 4, 1: 6}, 0),
        ({-10: 3, 2.5: 6, 10: 3}, 0),
        ({1: 100}, None),
        ({0: 100}, None),
        ({1: 70, 2: 20, 3: 10}, None),
        ({1: 60, 2: 20, 3: 10, 4: 6, 5: 4}, None),
        ({1: 50, 3: 30, 20: 15, 90: 5}, None),
        ({10: 5, 700: 5, 9000: 5}, None),
    ],
)
def test_stars_and_flags_have_a_middle_but_counts_and_constants_do_not(uses, middle):
    assert middle_of_scale(np.array(list(uses), float), np.array(list(uses.values()))) == middle


def test_low_ratings_are_seen_but_not_liked():
    assert weights("rating", ["1", "2,5", "3", "4 stars", "2/5", "", "n/a", "５"]) == [0, 0, 1, 1, 0, 1, 1, 1]  # noqa: RUF001
    assert weights("liked", ["true", "FALSE", "yes", "no"]) == [1, 0, 1, 0]
    assert weights("rating", [3, 4, 5], min_rating=4) == [0, 1, 1]
    assert weights("rating", [1, 4, 5], min_rating=0) == [1, 1, 1]


def test_returns_are_seen_but_not_liked():
    events = ["view", "Purchase", "RETURN", "order_refunded", "Cancelled", "returning visit", ""]
    assert weights("event_type", events) == [1, 1, 0, 0, 0, 1, 1]
    assert weights("Quantity", [1, 30, -1]) == [1, 1, 0]


def test_event_weights_match_in_any_spelling():
    chosen = {"page view": 0.25, "it's bought": 3, "return": 0.5}
    assert weights("event", ["Page_View", "It's bought", "return", "other"], event_weights=chosen) == [
        0.25,
        3,
        0.5,
        1,
    ]


def test_a_misspelt_event_type_is_pointed_out():
    _, report = read_tables("user,item,event\nu,a,view\n", event_weights={"veiw": 0.5})
    assert "--event-weights names 'veiw', but no row has that event type." in report.lines()


def test_one_unreadable_rating_is_reported_and_many_are_refused():
    _, report = read_tables("user,item,rating\nu,a,5\nu,b,good\nu,c,4\n")
    assert note(report, "unreadable") == (1, ["log.csv, line 3"])
    with pytest.raises(DataError, match=r"line 2: 'A' is not a number.*--rating-column"):
        weights("rating", "ABC")


def test_data_in_which_nothing_is_liked_is_refused():
    with pytest.raises(DataError, match="No interaction counts as liked"):
        weights("rating", [3, 4], min_rating=6)


def test_zeros_beside_a_scale_from_one_are_unrated():
    assert weights("My Rating", [0, 0, 5, 4, 2]) == [1, 1, 1, 1, 0]
    assert weights("rating", [0, 0, 0, 0, 0, 0, 1, 2, 8, 10]) == [1] * 6 + [0, 0, 1, 1]
    assert weights("rating", [-1, 3, 9, 10]) == [1, 0, 1, 1]
    assert weights("rating", [0, 1, 1, 8, 9, 10]) == [0, 0, 0, 1, 1, 1]
    assert weights("rating", [0, 0, 5, 4], unrated="") == [0, 0, 1, 1]


def test_labels_weights_and_amounts():
    assert weights("label", [1, 0, -1]) == [1, 0, 0]
    assert weights("weight", [5, 0, 0.5]) == [5, 0, 0.5]
    assert weights("play_count", [0, 1, 7, "1,023"]) == [0, 1, 3, 10]
    assert weights("plays", [0, 7], weight_column="") == [1, 1]


def test_a_parcels_weight_is_no_weight():
    assert read_tables("user,sku,weight\nu,a,0\nu,b,2.5\n")[0].histories.weights.tolist() == [1, 1]


def test_a_constant_type_loses_to_one_that_tells():
    assert liked(read_tables("event,type,user,item\ninteraction,click,u,a\ninteraction,dislike,u,b\n")) == {
        "u": {"a": 1, "b": 0}
    }
    assert weights("FeedbackType", ["star", "dislike"]) == [1, 0]


def test_a_files_constant_rating_is_none():
    files = [
        write("rated.csv", "user,item,rating\nu,a,9\nu,b,2\nv,a,8\n"),
        write("seen.csv", "user,item,rating\nu,a,1\nu,c,1\n"),
    ]
    assert liked(read(files)) == {"u": {"a": 1, "b": 0, "c": 1}, "v": {"a": 1}}
