"""The commands that train, as real processes."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

import sagerec
from tests import planted
from tests.servers import free_port, wait_until

SAGEREC = [sys.executable, "-m", "sagerec"]
QUICK = ["--set", "items.steps=10"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The arguments of a finished run, and what it printed."""
    folder = tmp_path_factory.mktemp("trained")
    data, items = planted.write_tables(folder)
    arguments = [data, "--items", items, *QUICK, "--store", folder / "store"]
    return arguments, subprocess.run(
        [*SAGEREC, "train", *arguments], capture_output=True, text=True, check=True
    )


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([*SAGEREC, *map(str, arguments)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def ready(process, port):
    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return client.get("/readyz").is_success

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        wait_until(answers, 300)
        yield client


def test_train_reports_what_it_read_and_how_it_compares(trained, cli):
    arguments, run = trained
    figures = cli("evaluate", "--json", *arguments[-2:]).json()["items"]["methods"]
    assert "2,400 interactions, 200 users, 120 items" in run.stdout
    for method in ("sagerec", "without the ranker", "popularity", "item kNN"):
        row = next(line for line in run.stdout.splitlines() if line.startswith(f"{method}  "))
        assert f"{figures[method]['hit_rate']['value']:.3f}" in row
    assert "coverage" in cli("evaluate", *arguments[-2:]).out
    assert run.stderr == ""  # cron mails whatever is there


def test_unchanged_data_can_be_skipped(trained, cli):
    arguments, _ = trained
    assert cli("train", *arguments, "--skip-unchanged").status == 0
    assert len(cli("versions", "--json", *arguments[-2:]).json()) == 1


def test_schedule_waits_and_stops_cleanly(trained):
    with running("schedule", *trained[0], "--cron", "0 0 29 2 *", stderr=subprocess.PIPE) as process:
        assert "-02-29T00:00" in json.loads(process.stderr.readline())["next_run"]
    assert process.returncode == 0


def test_serve_answers_as_similar_does_behind_its_key(trained, cli):
    store, port = trained[0][-2:], free_port()
    environment = os.environ | {"SAGEREC_API_KEY": "hunter2", "SAGEREC_PORT": str(port)}
    with running("serve", *store, env=environment) as process, ready(process, port) as client:
        assert client.get("/similar/4").status_code == 401
        answer = client.get("/similar/4", headers={"Authorization": "Bearer hunter2"})
    assert answer.text + "\n" == cli("similar", 4, "--json", *store).out
    assert process.returncode == 0


def test_evaluate_scores_data_without_publishing(cli, tmp_path):
    in_turn = [(user, item, time + 3600 * int(user[1:])) for user, item, time in planted.interactions()]
    data, items = planted.write_tables(tmp_path, events=in_turn)
    evaluation = cli("evaluate", data, "--items", items, *QUICK, "--by", "time", "--json").json()["items"]
    assert "latest" in evaluation["split"]
    assert evaluation["lift"]["value"] > 1
    assert set(tmp_path.iterdir()) == {data, items}


def test_python_trains_on_frames_without_importing_torch(trained, tmp_path):
    script = """if True:
        import sys, pandas, sagerec
        data, items = map(pandas.read_csv, sys.argv[1:])
        manifest = sagerec.train(data, items, store="s", settings=sagerec.Settings(items={"steps": 10}))
        answer = sagerec.open_store("s").similar(4)
        assert answer.version == manifest.version and "torch" not in sys.modules
        print([item.id for item in answer.items])
    """
    (data, _, items, *_, store), _ = trained
    printed = subprocess.check_output([sys.executable, "-c", script, data, items], cwd=tmp_path, text=True)
    assert printed.strip() == str([item.id for item in sagerec.open_store(store).similar(4).items])


def test_demo_serves_real_films_from_a_store_of_its_own(tmp_path):
    environment = os.environ | {"SAGEREC_STORE": "real", "SAGEREC_DATA__USER_COLUMN": "customer"}
    versions = set()
    for _ in range(2):
        port, options = free_port(), {"cwd": tmp_path, "env": environment, "stdout": subprocess.PIPE}
        with running("demo", "--port", port, *QUICK, **options) as process, ready(process, port) as client:
            assert "GroupLens" in process.stdout.readline()
            assert "Toy Story 2 (1999)" in client.get("/similar/1").text
            versions.add(client.post("/recommend", json={"user_id": 1}).json()["version"])
    assert len(versions) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["demo-store"]
