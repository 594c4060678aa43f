"""Trains on a cron expression, for as long as the process lives."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from math import inf

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

from sagerec_index.schema.errors import SagerecError, StoreError
from sagerec_index.schema.manifest import Manifest
from sagerec_index.store.store import Store
from sagerec_training.data.reading.read import Data
from sagerec_training.data.reading.report import Report
from sagerec_training.run.publish import outcome_of, train_and_publish
from sagerec_training.settings import TrainSettings

log = logging.getLogger("sagerec.schedule")

_LONGEST_SLEEP = 30  # seconds; the clock may be set, or the machine suspended
_LOG_LEVELS = {"skipped": logging.INFO, "rejected": logging.WARNING, "failed": logging.ERROR}


def run_schedule(
    cron: str,
    data: Data | None,
    items: Data | None,
    store: Store,
    settings: TrainSettings,
    *,
    force: bool = False,
) -> None:
    """Returns on SIGTERM or SIGINT, and abandons a run that is under way."""
    next_tick(cron, time.time())
    train = partial(
        train_and_publish, data, items, store, settings, force=force, skip_unchanged=True, on_read=_log_report
    )
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if _is_overdue(cron, store):
            _run_once(train)
        while True:
            _wait_for_tick(cron)
            _run_once(train)
    except KeyboardInterrupt:
        log.info("stopped")
    finally:
        signal.signal(signal.SIGTERM, before)


def next_tick(cron: str, after: float) -> float:
    """Both are epoch seconds. As in cron, a fixed time of day runs once in an hour that the clocks repeat."""
    try:
        ticks = (tick.timestamp() for tick in CronSim(cron, datetime.fromtimestamp(after, tzlocal())))
        return next(tick for tick in ticks if tick > after)
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes due"
        raise SagerecError(f"{cron!r} is not a cron expression like '0 3 * * *': {cause}") from None


def _is_overdue(cron: str, store: Store) -> bool:
    """Whether the store has no model, a tick passed while no schedule ran, or the clock was wrong."""
    with suppress(StoreError):  # the run will say what is wrong
        ledger = store.ledger()
        if ledger.live and ledger.last_run:
            finished = ledger.last_run.finished.timestamp()
            return not finished <= time.time() < next_tick(cron, finished)
    return True


def _wait_for_tick(cron: str) -> None:
    tick = inf
    while (now := time.time()) < tick:
        if (sooner := next_tick(cron, now)) < tick:  # at first, and when the clock has been set back
            tick = sooner
            log.info("waiting", extra={"next_run": datetime.fromtimestamp(tick, tzlocal()).isoformat()})
        time.sleep(min(tick - now, _LONGEST_SLEEP))


def _run_once(train: Callable[[], Manifest]) -> None:
    try:
        manifest = train()
    except Exception as error:
        outcome = outcome_of(error)
        is_a_bug = not isinstance(error, SagerecError)
        log.log(_LOG_LEVELS[outcome], str(error), extra={"outcome": outcome}, exc_info=is_a_bug)
    else:
        lifts = {kind: round(found.lift.value, 2) for kind, found in manifest.evaluations.items()}
        facts = {"version": manifest.version, "seconds": manifest.seconds, "lifts": lifts}
        log.info("published", extra={"outcome": "published", **facts})


def _log_report(report: Report) -> None:
    log.info("read the data", extra={"report": report.redacted().model_dump(mode="json")})
