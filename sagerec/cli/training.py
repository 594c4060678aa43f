"""The commands that read data."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic_core import to_json
from typer import Argument, BadParameter, Option

import sagerec
from sagerec.cli.options import AsJson, switch, with_settings
from sagerec.cli.terminal import say, show_json
from sagerec.cli.views import show_evaluations
from sagerec.settings import Settings, fields
from sagerec_index.schema.errors import StoreError
from sagerec_training.data.reading.report import Report
from sagerec_training.settings import TrainSettings

if TYPE_CHECKING:
    from sagerec_index.schema.manifest import Evaluation
    from sagerec_training.data.reading.read import Data

_DATA = Argument(metavar="DATA", help="A MovieLens folder or zip, or tables of interactions.")
_DATA_OR_EVENTS = Argument(
    metavar="[DATA]", help="Tables of interactions. Without them, the store's events are the only data."
)
Items = Annotated[str | None, Option(metavar="FILE", help="The catalogue, as in item_id,title,genres.")]
Force = Annotated[bool, switch("--force", "Publish even if the gate would reject the version.")]

training_options = with_settings(
    Options=["store"],
    Models=[
        *(key for key in fields(TrainSettings) if "." not in key),
        "items.text_model",
        "items.ray_address",
    ],
    Reading=[key for key in fields() if key.startswith("data.")],
)


@training_options
def train(
    settings: Settings,
    data: Annotated[list[str] | None, _DATA_OR_EVENTS] = None,
    items: Items = None,
    force: Force = False,
    skip_unchanged: Annotated[
        bool, switch("--skip-unchanged", "Do nothing if data and settings are as before.")
    ] = False,
    candidate: Annotated[
        bool, switch("--candidate", "Publish the version for an experiment, without making it live.")
    ] = False,
) -> None:
    """Train on DATA and the store's events, and publish the result to the store.

    sagerec train ml-latest-small
    sagerec train orders.csv --items products.csv --user-column customer
    sagerec train --items products.csv
    sagerec train ml-1m.zip --user-model ngcf --history-model gcl4sr
    """
    from sagerec_training.nn import process_group
    from sagerec_training.run import publish

    if process_group.is_assistant():
        publish.assist(settings.part(TrainSettings))
        return
    try:
        train_aloud(
            data or None, items, settings, force=force, skip_unchanged=skip_unchanged, candidate=candidate
        )
    except publish.SkippedError as error:
        if not skip_unchanged:
            raise
        say(f"Skipped: {error}")


@training_options
def schedule(
    cron: Annotated[str, Option(metavar="EXPR", help="When to train, in local time.")],
    settings: Settings,
    data: Annotated[list[str] | None, _DATA_OR_EVENTS] = None,
    items: Items = None,
    force: Force = False,
) -> None:
    """Train again and again, whenever the data has changed or events have arrived.

    sagerec schedule exports/ --cron "0 3 * * *" --store /var/lib/sagerec
    """
    from sagerec.snapshot import store_at
    from sagerec_index.logs import log_as_json
    from sagerec_training.run.schedule import run_schedule

    log_as_json()
    run_schedule(cron, data or None, items, store_at(settings), settings.part(TrainSettings), force=force)


@training_options
def check(
    data: Annotated[list[str], _DATA],
    settings: Settings,
    items: Items = None,
    write: Annotated[
        Path | None, Option(metavar="DIR", help="Write what was understood as events.csv and items.csv.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a training would read, merge and leave out.

    sagerec check orders.csv --items products.csv
    sagerec check orders.csv --attributes price --write understood
    """
    report = sagerec.check(data, items, settings=settings, write=write)
    if as_json:
        show_json(to_json(report))
    else:
        say(*report.lines())


@training_options
def evaluate(
    settings: Settings,
    data: Annotated[list[str] | None, _DATA] = None,
    items: Items = None,
    by: Annotated[
        Literal["users", "time"] | None,
        Option(help="Hold out some users (the default), or the latest events."),
    ] = None,
    version: Annotated[str | None, Option(help="Without DATA: a version other than the live one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a version's figures, or train and score on DATA without publishing.

    sagerec evaluate
    sagerec evaluate orders.csv --by time --json
    """
    if data and version:
        raise BadParameter("--version shows kept figures, so it takes no DATA")
    if not data and (by or items):
        raise BadParameter("--by and --items need DATA")
    if data:
        show = partial(_show_report, aside=True)
        found = sagerec.evaluate(
            data, items, by=by or "users", settings=settings, progress=True, on_read=show
        )
    else:
        found = _kept_evaluations(settings, version)
    if as_json:
        show_json(to_json(found))
    else:
        show_evaluations(found)


def download(
    name: Annotated[str, Argument(help="ml-latest-small, ml-100k, ml-1m, ml-10m, ml-20m, ml-25m, ml-32m.")],
    folder: Annotated[Path, Option(help="Where the zip goes.")] = Path("data"),
    mirror: Annotated[str | None, Option(metavar="URL", help="A copy of GroupLens's folder.")] = None,
) -> None:
    """Fetch a MovieLens data set from GroupLens, and print its path.

    sagerec train "$(sagerec download ml-1m)"
    """
    from sagerec_training.data import movielens

    say(movielens.TERMS, aside=True)
    say(str(movielens.download(name, folder, mirror or movielens.BASE_URL)))


def train_aloud(
    data: "Data | None",
    items: str | None,
    settings: Settings,
    *,
    force: bool,
    skip_unchanged: bool = False,
    candidate: bool = False,
) -> None:
    from sagerec.snapshot import store_at

    started = time.monotonic()
    manifest = sagerec.train(
        data,
        items,
        settings=settings,
        force=force,
        skip_unchanged=skip_unchanged,
        candidate=candidate,
        progress=True,
        on_read=_show_report,
    )
    evaluations = manifest.evaluations
    show_evaluations({kind: found for kind, found in evaluations.items() if found.verdicts}, figures=2)
    if not evaluations:
        say("The data is too small to spare any for an evaluation.")
    seconds = time.monotonic() - started
    live = store_at(settings).ledger().live
    status = "live" if live and live.name == manifest.version else "published but not live"
    say(
        "",
        f"Version {manifest.version} is {status}, after {seconds:.0f} s on {manifest.device}.",
        style="green",
    )


def _show_report(report: Report, aside: bool = False) -> None:
    """Example rows show what people took, so they stay out of output that may be a log."""
    say(*report.lines(examples=(sys.stderr if aside else sys.stdout).isatty()), aside=aside)


def _kept_evaluations(settings: Settings, version: str | None) -> dict[str, "Evaluation"]:
    from sagerec.snapshot import store_at

    store = store_at(settings)
    records = store.versions()
    record = next((r for r in records if (r.name == version if version else r.status == "live")), None)
    if record is None:
        wanted = f"version {version!r}" if version else "model"
        raise StoreError(f"{store.backend.location} holds no {wanted}. See `sagerec versions`, or give DATA.")
    if not (evaluations := record.evaluations):
        raise StoreError(f"version {record.name} has no figures: its data was too small to spare any")
    return evaluations
