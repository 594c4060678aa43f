"""Reads data, and trains on it. torch runs in a child process, never in the caller's."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from sagerec.settings import Settings
from sagerec.snapshot import store_at
from sagerec_index.schema.manifest import Evaluation, Manifest
from sagerec_training.data.reading.errors import quoting_cells
from sagerec_training.data.reading.read import Data, read
from sagerec_training.data.reading.report import Report
from sagerec_training.run import pipeline, publish
from sagerec_training.settings import TrainSettings


def check(
    data: Data,
    items: Data | None = None,
    *,
    settings: Settings | None = None,
    write: str | Path | None = None,
) -> Report:
    """What a training would read, merge and leave out. `write` is a folder for events.csv and items.csv."""
    with quoting_cells():
        return read(data, items, (settings or Settings.load()).data, write_to=Path(write) if write else None)[
            1
        ]


def train(
    data: Data | None = None,
    items: Data | None = None,
    *,
    store: str | Path | None = None,
    settings: Settings | None = None,
    force: bool = False,
    skip_unchanged: bool = False,
    candidate: bool = False,
    progress: bool = False,
    on_read: Callable[[Report], None] | None = None,
) -> Manifest:
    """Trains on files or data frames and the store's events, and returns the new manifest.

    With no `data`, it trains on the events alone. A `candidate` is published without going live.
    Raises `RejectedError` when the gate refuses the version, and `BusyError` while another run is on.
    """
    settings = settings or Settings.load()
    training, target = settings.part(TrainSettings), store_at(settings, store)
    choices = {"force": force, "skip_unchanged": skip_unchanged, "candidate": candidate, "progress": progress}
    try:
        return publish.train_and_publish(data, items, target, training, on_read=on_read, **choices)
    except publish.UnchangedError as unchanged:
        return unchanged.manifest or target.open().manifest


def evaluate(
    data: Data,
    items: Data | None = None,
    *,
    by: Literal["users", "time"] = "users",
    settings: Settings | None = None,
    progress: bool = False,
    on_read: Callable[[Report], None] | None = None,
) -> dict[str, Evaluation]:
    """Trains on a part of the data, and scores each model and its baselines on the rest."""
    training = (settings or Settings.load()).part(TrainSettings)
    dataset, report = read(data, items, training.data)
    if on_read:
        on_read(report)
    return pipeline.evaluate(dataset, training, by, progress)
