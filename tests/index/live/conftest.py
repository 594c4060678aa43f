import pytest

from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import ItemChange, ItemFields
from sagerec_index.schema.requests import SimilarQuery
from sagerec_index.version.version import Version
from tests import stores


class Worker:
    """Serves a store's live version, with a connection of its own, and edits as the routes do."""

    def __init__(self, store):
        self.store = stores.reopened(*stores.arguments(store))
        self.edits = self.store.edits
        self.version = Version(*self.store.backend.fetch(self.store.ledger().live.name))
        self.follower = self.edits.follow(self.version)
        self.items = self.follower.items
        self.catch_up()
        self.recommender = Recommender(self.version, self.items)
        self.item = self.recommender.item

    def catch_up(self):
        self.follower.catch_up(self.store.ledger().genres)

    def put(self, id, **fields):
        return self.edits.put(id, ItemFields(**fields), self.items)

    def patch(self, *changes):
        return self.edits.patch([ItemChange(**change) for change in changes], self.items)

    def hide(self, id):
        return self.edits.hide(id, self.items)

    def knows(self, id):
        return self.items.catalogue.row(id) is not None

    def similar(self, id, **options):
        return [item.id for item in self.recommender.answer(SimilarQuery(item_id=id, **options)).items]


@pytest.fixture
def worker():
    return Worker
