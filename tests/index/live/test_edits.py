from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sagerec_index.schema.edits import Edit, ItemFields
from sagerec_index.schema.errors import UnknownItemError
from sagerec_index.store.watcher import VersionWatcher
from tests import stores


def test_edits_build_on_each_other(editable):
    edits = editable.edits
    edits.put("1", ItemFields(title="First"))
    edits.put("1", ItemFields(genres=("Noir",)))
    assert edits.hide("1") == Edit(id="1", title="First", genres=("Noir",), hidden=True)
    assert edits.put("1", ItemFields()) == Edit(id="1", title="First", genres=("Noir",))
    edits.put("1", ItemFields(title="", genres=()))
    assert edits.list() == [Edit(id="1", title="", genres=())]
    assert (edits.drop("1"), edits.drop("1"), edits.list()) == (True, False, [])


def test_any_text_is_kept_as_given(editable):
    texts = ["007", "7", "7.0", "a b", "é", "É", "kg/s", "x'; DROP TABLE sagerec_edits; --", "\0", "🎬" * 512]
    for text in texts:
        editable.edits.put(text, ItemFields(title=text, genres=(text,)))
    assert editable.edits.list() == [Edit(id=text, title=text, genres=(text,)) for text in sorted(texts)]


def test_edits_survive_retraining_and_rollback(editable):
    stores.publish(editable)
    editable.edits.hide("5")
    editable.edits.put("new", ItemFields(title="New", genres=("Horror",)))
    for change in (stores.publish, type(editable).rollback):
        change(editable)
        recommender = editable.open()
        assert recommender.item("new").title == "New"
        with pytest.raises(UnknownItemError):
            recommender.item("5")


def test_acknowledged_edits_survive_a_kill(editable):
    writer = """
        import itertools, sys
        from tests import stores
        store = stores.reopened(*sys.argv[1:])
        for number in itertools.count():
            print(store.edits.hide(str(number)).id)
    """
    with stores.python(writer, *stores.arguments(editable)) as process:
        acknowledged = [process.stdout.readline().strip() for _ in range(10)]
        process.kill()
        acknowledged += process.stdout.read().split()
    assert {*acknowledged} <= {edit.id for edit in editable.edits.list()}
    editable.edits.hide("and writing goes on")


def test_writers_that_race_lose_nothing(editable):
    def write(number):
        fields = ItemFields(title="Title") if number % 2 else ItemFields(genres=(f"Genre {number}",))
        stores.reopened(*stores.arguments(editable)).edits.put(str(number // 2), fields)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
    stores.publish(editable, stores.with_genres("Drama"))
    assert editable.edits.list() == [
        Edit(id=str(n), title="Title", genres=(f"Genre {2 * n}",)) for n in range(8)
    ]
    assert sorted(editable.open().genres[:-1]) == sorted(f"Genre {2 * n}" for n in range(8))


def test_a_genre_from_an_edit_keeps_its_place(editable):
    stores.publish(editable, stores.with_genres("Drama", "Western"))
    editable.edits.put("new", ItemFields(genres=("Noir", "drama")))
    editable.edits.drop("new")
    stores.publish(editable, stores.with_genres("Action", "NOIR"))
    editable.edits.put("other", ItemFields(genres=("Anime",)))
    editable.rollback()
    assert editable.open().genres == ["Drama", "Western", "Noir", "Action", "Anime"]


_genres = st.lists(st.sampled_from("ABCDEFGH"), min_size=1, max_size=2, unique=True)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["publish", "put", "drop", "rollback"]), _genres), min_size=4, max_size=8
    )
)
def test_the_order_of_genres_only_grows(tmp_path_factory, steps):
    store = stores.at(tmp_path_factory.mktemp("store"), keep_versions=2)
    watcher, order = VersionWatcher(store), []
    for action, genres in [("publish", ["D"]), *steps]:
        if action == "publish":
            stores.publish(store, stores.with_genres(*genres))
        elif action == "put":
            store.edits.put("1", ItemFields(genres=genres))
        elif action == "drop":
            store.edits.drop("1")
        else:
            store.rollback(store.ledger().kept[0])
        watcher.refresh()
        assert watcher.current.genres[: len(order)] == order
        order = watcher.current.genres
        assert store.open().genres == order
