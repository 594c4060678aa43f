"""Stores that hold planted versions."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store


def at(location, **settings):
    return Store(StoreSettings(store=location, **settings))


def publish(store, data=None, candidate=False, **options):
    """Takes the options of `planted.draft`, and returns the manifest."""
    from tests import planted  # slow to import, and most child processes only lock or edit

    with store.lock(), store.staging() as folder:
        manifest = store.publish(folder, planted.draft(folder, data, **options).contents, candidate=candidate)
        store.prune()
    return manifest


@contextmanager
def python(code, *arguments):
    """A process whose output can be read line by line, and that is killed at the end."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(code), *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[1]
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def arguments(store):
    """For `reopened`, in another process."""
    url = store.settings.database_url
    return store.settings.store, url.get_secret_value() if url else "", store.settings.cache_dir or ""


def reopened(location, database_url, cache_dir):
    return at(location, database_url=database_url, cache_dir=cache_dir or None)


def file_of(store, manifest, name="models/multisage/vectors.npy"):
    return Path(store.settings.store) / "versions" / manifest.version / name


def with_genres(*genres):
    """A dataset whose items have these genres, in turn."""
    from tests import planted

    return planted.dataset(
        [(id, title, [genres[int(id) % len(genres)]]) for id, title, _ in planted.catalogue()]
    )


def build(dataset, settings, folder, progress=False):
    """Stands in for `pipeline.build` where the training itself isn't the point."""
    from tests import planted

    draft = planted.draft(folder, dataset, seed=settings.seed)
    return replace(draft, contents=draft.contents.model_copy(update={"settings": settings.recorded()}))
