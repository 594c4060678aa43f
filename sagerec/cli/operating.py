"""The commands that serve a store and look after it."""

from typing import Annotated

from pydantic_core import to_json
from typer import Argument, Option

from sagerec.cli.options import AsJson, with_settings
from sagerec.cli.queries import store_option
from sagerec.cli.terminal import say, show_json
from sagerec.cli.training import train_aloud
from sagerec.cli.views import show_versions
from sagerec.settings import Settings
from sagerec_index.schema.errors import StoreError
from sagerec_index.store.settings import StoreSettings
from sagerec_service.settings import ServiceSettings
from sagerec_training.data.reading.settings import DataSettings


@with_settings(Options=["host", "port"])
def demo(
    settings: Settings,
    folder: Annotated[str, Option("--store", help="The demo's own store.")] = "demo-store",
) -> None:
    """Train on real MovieLens ratings, and serve them.

    sagerec demo --port 8080
    """
    from sagerec_service import server
    from sagerec_training.data import movielens

    # The variables may describe the user's real store, edits and tables.
    own = {"store": folder, "database_url": None, "data": DataSettings()}
    settings, ratings = settings.model_copy(update=own), movielens.demo_ratings()
    say(movielens.TERMS, "")
    train_aloud(ratings, None, settings, force=True, skip_unchanged=True)
    address = f"http://{settings.host}:{settings.port}"
    say("", f"Open {address}, or try:", style="bold")
    say(f"    curl {address}/similar/1", f"    curl '{address}/similar/2571?genre=Horror'", "")
    server.serve(settings.part(StoreSettings), settings.part(ServiceSettings), public_data=True)


@with_settings(Options=["store", "host", "port", "workers", "redis_url"])
def serve(settings: Settings) -> None:
    """Answer queries over HTTP, from whichever version is live.

    sagerec serve
    SAGEREC_API_KEY=... sagerec serve --host 0.0.0.0 --workers 4 --redis-url redis://cache
    """
    from sagerec_service import server

    server.serve(settings.part(StoreSettings), settings.part(ServiceSettings))


@store_option
def versions(settings: Settings, as_json: AsJson = False) -> None:
    """List the versions with their figures, newest first.

    sagerec versions --store s3://models/shop --json
    """
    from sagerec.snapshot import store_at

    store = store_at(settings)
    records = store.versions()
    if as_json:
        show_json(to_json(records))
    elif records:
        show_versions(records)
    else:
        say(f"{store.backend.location} holds no version yet.")


@store_option
def rollback(
    settings: Settings,
    version: Annotated[str | None, Argument(help="By default, the one before the live one.")] = None,
) -> None:
    """Make an earlier version live again.

    sagerec rollback
    """
    from sagerec.snapshot import store_at

    say(f"Version {store_at(settings).rollback(version).name} is live.")


@store_option
def erase(user_id: Annotated[str, Argument(help="As the data spells it.")], settings: Settings) -> None:
    """Remove one person's history from every version in the store.

    sagerec erase customer-1042
    """
    from sagerec.snapshot import store_at

    store = store_at(settings)
    renamed = store.erase(user_id)
    if not renamed:
        raise StoreError(f"no version in {store.backend.location} knows this user, so nothing was erased")
    say(*(f"Version {old} is now {new}, without this user." for old, new in renamed.items()))
    say("Remove them from your data too, or the next training brings them back.")
