"""Stores that hold planted versions."""

from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store
from tests import planted


def at(location, **settings):
    return Store(StoreSettings(store=location, **settings))


def publish(store, data=None, **options):
    """Takes the options of `planted.draft`, and returns the manifest."""
    with store.lock(), store.staging() as folder:
        return store.publish(folder, planted.draft(folder, data, **options).contents)
