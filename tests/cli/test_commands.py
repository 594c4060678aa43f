"""The commands that need no training."""

import hashlib
import re
import shlex
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from typer.main import get_command

from sagerec.cli.app import build
from sagerec_index.store.ledger import Reference
from sagerec_training.evaluation import gate
from tests import planted, stores

COMMANDS = get_command(build()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_parse(cli, name):
    examples = [line.strip() for line in COMMANDS[name].epilog.splitlines() if "sagerec " in line]
    shown = cli(name, "--help").out
    assert examples
    for example in examples:
        assert example[:40] in shown
        words = shlex.split(example[re.search(r"(^| )sagerec ", example).end() :])
        COMMANDS[words[0]].make_context(words[0], words[1:])


def test_versions_and_rollback(cli, store):
    first, second = store.ledger().live.name, stores.publish(store, seed=1).version
    listed = cli("versions", "--json").json()
    assert [(record["name"], record["status"]) for record in listed] == [(second, "live"), (first, "kept")]
    assert first in cli("rollback").out
    rows = [row.split()[:2] for row in cli("versions").out.splitlines()[2:]]
    assert rows == [[second, "rolled"], [first, "live"]]
    assert "no version 'other' is kept" in cli("rollback", "other").err
    cli("rollback", second)
    assert cli("similar", 1, "--json").json()["version"] == second


def test_erase_makes_a_user_a_stranger(cli, store):
    assert cli("recommend", "--user-id", "u1", "--json").json()["model"] != "popular"
    assert cli("erase", "u1").status == 0
    assert cli("recommend", "--user-id", "u1", "--json").json()["model"] == "popular"
    assert cli("erase", "u1").status == 1


def test_check_reports_and_writes_nothing(cli, tmp_path):
    (tmp_path / "a.csv").write_text("wer,was,art\nann,1,view\nann,2,buy\n")
    (tmp_path / "b.csv").write_text("wer,was,art\nbob,1,buy\nbob,,buy\n")
    arguments = ["a.csv", "b.csv", "--user-column", "wer", "--item-column", "was", "--event-column", "art"]
    arguments += ["--event-weights", "view=0.2", "--event-weights", "buy=1"]
    assert cli("check", *arguments, "--json").json()["interactions"] == 3
    assert "b.csv" in cli("check", *arguments).out.partition("Left out")[2]
    assert not (tmp_path / "store").exists()


def test_a_rejected_run_and_a_busy_store_have_their_own_status(cli, store, tmp_path):
    data, _ = planted.write_tables(tmp_path, events=planted.interactions(users=20))
    with store.lock(), store.staging() as folder:
        contents = planted.draft(folder).contents
        store.publish(folder, contents, gate.judge(contents, Reference(), store.settings, force=False))
        assert cli("train", data).status == 4
    rejected = cli("train", data)
    assert rejected.status == 3
    assert "--force" in rejected.err
    assert "was rejected: " in cli("versions").out


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["train", "missing.csv"], 1, "missing.csv"),
        (["train", "x.csv", "--model", "other"], 2, "pinsage"),
        (["train", "x.csv", "--seed", "-1"], 1, "--seed: Input should be greater"),
        (["train", "x.csv", "--set", "items.step=1"], 1, "Did you mean items.steps?"),
        (["train", "x.csv", "--set", "steps"], 1, "KEY=VALUE"),
        (["train", "x.csv", "--event-weights", "view"], 1, "NAME=VALUE"),
        (["train", "x.csv", "--config", "missing.toml"], 1, "missing.toml"),
        (["serve", "--port", "70000"], 1, "--port"),
        (["serve", "--redis-url", "cache"], 1, "--redis-url: must start with redis://"),
        (["evaluate"], 1, "holds no model"),
        (["evaluate", "--by", "time"], 2, "need DATA"),
        (["rollback"], 1, "no version"),
        (["download", "ml-2m"], 1, "ml-1m"),
    ],
)
def test_bad_input_names_its_cause(cli, arguments, status, cause):
    result = cli(*arguments)
    assert result.status == status
    assert cause in result.err


def test_download_shows_the_terms_and_prints_only_the_path(cli, tmp_path):
    (tmp_path / "ml-1m.zip").write_bytes(b"films")
    (tmp_path / "ml-1m.zip.md5").write_text(hashlib.md5(b"films").hexdigest())
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        result = cli("download", "ml-1m", "--mirror", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert "GroupLens" in result.err
    assert (tmp_path / result.out.strip()).read_bytes() == b"films"
