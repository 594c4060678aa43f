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
        absence = "" if store.backend.exists() else " The folder does not exist."
        say(f"{store.backend.location} holds no version yet.{absence}")


@store_option
def rollback(
    settings: Settings,
    version: Annotated[str | None, Argument(help="By default, the one before the live one.")] = None,
) -> None:
    """Make an earlier version live again, or a candidate for the first time.

    sagerec rollback
    """
    from sagerec.snapshot import store_at

    say(f"Version {store_at(settings).rollback(version).name} is live.")


@store_option
def repair(settings: Settings) -> None:
    """Rebuild a lost, damaged or outdated ledger from the versions that the store holds.

    sagerec repair
    """
    from sagerec.snapshot import store_at

    ledger = store_at(settings).repair()
    show_versions(ledger.records[::-1])
    if ledger.live:
        say(f"Version {ledger.live.name} is live. If you had rolled it back, do so again.")
    else:
        say("No version is live: run `sagerec train`.")


@store_option
def erase(
    settings: Settings,
    user_id: Annotated[
        str | None, Argument(help="As the data spells it. Without it, only pending erasures are completed.")
    ] = None,
) -> None:
    """Remove a person from the events and from every version, and keep them out of later trainings.

    sagerec erase customer-1042
    """
    from sagerec.snapshot import store_at

    store = store_at(settings)
    report = store.erase(user_id)
    if report.had_events:
        say("This user's events are deleted.")
    for old, new in report.renamed.items():
        say(f"Version {old} is now {new}, without the erased history.")
    for name in report.deleted:
        say(f"Version {name} was too damaged to be rewritten, so it is deleted.")
    if report.deleted and not store.ledger().live:
        say("The store has no version left to serve: run `sagerec train`.", style="red")
    if user_id is None:
        say("No erasure is pending.")
    elif report.had_events or report.renamed or report.deleted:
        say("Later trainings leave out this user's earlier rows. Remove them from your own data too.")
    else:
        raise StoreError(
            f"nothing in {store.backend.location} knows this user, so nothing was erased. Check the id. "
            "If a later export holds rows of theirs from before now, training leaves them out."
        )
