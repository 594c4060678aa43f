import json
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from sagerec_index.schema.errors import BusyError, SagerecError
from sagerec_index.store.ledger import RunRecord
from sagerec_training.run import schedule
from sagerec_training.run.publish import train_and_publish
from sagerec_training.settings import TrainSettings
from tests import planted, stores
from tests.servers import wait_until

# Ticks each second, plants its versions, and takes for ever over one while a file called `slow` exists.
SCHEDULE = """
    import os, sys, time
    from sagerec.__main__ import main
    from sagerec_training.run import pipeline
    from tests import stores

    def build(*arguments):
        while os.path.exists("slow"):
            time.sleep(0.02)
        return stores.build(*arguments)

    pipeline.build = build
    os.chdir(sys.argv[1])
    os.dup2(1, 2)
    sys.argv[1:] = ["schedule", "interactions.csv", "--items", "items.csv", "--cron", "* * * * * *"]
    main()
"""


def next_line(process, outcome):
    """Every line on the way must be JSON, and must name no person."""
    for _, text in zip(range(100), process.stdout, strict=False):
        assert "u17" not in text
        if (line := json.loads(text)).get("outcome") == outcome:
            return line
    pytest.fail(f"no run was {outcome}")


def export(folder, events):
    (folder / "new").mkdir(exist_ok=True)
    for file in planted.write_tables(folder / "new", events=events):
        file.replace(folder / file.name)


def is_training(store):
    return any(store.backend.drafts.glob(".draft-*"))


def test_it_survives_bad_exports_and_respects_a_rollback(tmp_path):
    store, events = stores.at(tmp_path / "store"), [*planted.interactions(), ("u17", "", 0)]
    with stores.python(SCHEDULE, tmp_path) as process:
        assert "interactions.csv" in next_line(process, "failed")["message"]
        export(tmp_path, events)
        first = next_line(process, "published")["version"]
        assert first in next_line(process, "skipped")["message"]
        export(tmp_path, events[:500])
        assert "down 79%" in next_line(process, "rejected")["message"]
        export(tmp_path, events[1:])
        next_line(process, "published")
        store.rollback()
        wait_until(lambda: "rolled back" in next_line(process, "skipped")["message"])
        process.terminate()
        assert process.wait() == 0
    assert store.open().manifest.version == first


def test_runs_never_overlap_and_go_on_when_one_is_killed_or_stopped(tmp_path):
    store, tables = stores.at(tmp_path / "store"), planted.write_tables(tmp_path)
    (tmp_path / "slow").touch()
    with stores.python(SCHEDULE, tmp_path) as holder:
        wait_until(lambda: is_training(store))
        with pytest.raises(BusyError):
            train_and_publish(*tables, store, TrainSettings())
        with stores.python(SCHEDULE, tmp_path) as other:
            assert "another run" in next_line(other, "skipped")["message"]
            holder.kill()
            holder.wait()
            (tmp_path / "slow").unlink()
            version = next_line(other, "published")["version"]
            assert not is_training(store)

            (tmp_path / "slow").touch()
            export(tmp_path, planted.interactions(seed=1))
            wait_until(lambda: is_training(store))
            other.terminate()
            assert other.wait() == 0
    assert ([record.name for record in store.versions()], is_training(store)) == ([version], False)


@pytest.mark.parametrize(("hours_ago", "is_overdue"), [(0, False), (24 * 400, True), (-24 * 400, True)])
def test_a_tick_that_was_missed_is_made_up_at_the_start(store, monkeypatch, hours_ago, is_overdue):
    def stop(_):
        raise KeyboardInterrupt

    finished = datetime.now(UTC) - timedelta(hours=hours_ago)
    store.record_run(RunRecord(outcome="published", finished=finished, seconds=1))
    monkeypatch.setattr(schedule, "_wait_for_tick", stop)
    schedule.run_schedule("0 3 1 1 *", "no-such-file.csv", None, store, TrainSettings())
    assert store.last_run().outcome == ("failed" if is_overdue else "published")


@pytest.fixture
def berlin():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.usefixtures("berlin")
@pytest.mark.parametrize(
    ("cron", "now", "tick"),
    [
        ("*/15 * * * *", "2025-10-26T02:46+02", "2025-10-26T02:00+01"),
        ("*/15 * * * *", "2025-10-26T02:01+01", "2025-10-26T02:15+01"),
        ("30 2 * * *", "2025-10-26T02:10+02", "2025-10-26T02:30+02"),
        ("30 2 * * *", "2025-10-26T02:31+02", "2025-10-27T02:30+01"),
        ("30 2 * * *", "2025-10-26T02:10+01", "2025-10-27T02:30+01"),
        ("*/15 * * * *", "2025-03-30T01:46+01", "2025-03-30T03:00+02"),
        ("30 2 * * *", "2025-03-30T01:46+01", "2025-03-30T03:00+02"),
    ],
)
def test_when_summer_time_ends_or_begins_no_tick_is_lost_or_doubled(cron, now, tick):
    assert schedule.next_tick(cron, seconds(now)) == seconds(tick)


@pytest.mark.usefixtures("berlin")
def test_a_clock_that_is_corrected_while_it_waits_delays_no_run(monkeypatch):
    clock = [seconds("2026-06-01T12:00+02")]

    def sleep(duration):
        clock.append(clock[-1] + duration if len(clock) > 1 else seconds("2025-06-01T02:50+02"))
        assert len(clock) < 100

    monkeypatch.setattr(schedule, "time", SimpleNamespace(time=lambda: clock[-1], sleep=sleep))
    schedule._wait_for_tick("0 3 * * *")
    assert clock[-1] == seconds("2025-06-01T03:00+02")


@pytest.mark.parametrize("cron", ["", "daily", "61 * * * *", "0 0 31 2 *"])
def test_a_bad_expression_is_refused_at_once(store, cron):
    with pytest.raises(SagerecError, match="not a cron expression"):
        schedule.run_schedule(cron, "data.csv", None, store, TrainSettings())
