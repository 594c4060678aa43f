import sys
from secrets import token_hex
from types import SimpleNamespace

import numpy as np
import pytest

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version import arrays
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings
from tests import planted, servers
from tests.training.models.runs import trainer_for


@pytest.fixture
def ray_address(tmp_path_factory, monkeypatch):
    pytest.importorskip("ray.data", reason='pip install ".[ray]"')
    home = tmp_path_factory.mktemp("ray")
    # Without this file Ray asks the clouds' metadata addresses where it runs, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", token_hex())
    port = servers.free_port()
    options = [
        f"--port={port}",
        "--num-cpus=1",
        "--object-store-memory=200000000",
        "--include-dashboard=false",
    ]
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block", *options]
    with servers.Server(command, port, home).running():
        yield f"{servers.HOST}:{port}"


def test_vectors_from_a_ray_cluster_agree_with_those_computed_in_process(ray_address, tmp_path_factory):
    data = planted.dataset(planted.catalogue(17_000), planted.interactions(17_000, users=40))  # two blocks
    quick = {"steps": 3, "dimensions": 16, "neighbours": 5, "layers": 2}
    folders = [
        pipeline.build(data, TrainSettings(items=quick | engine), tmp_path_factory.mktemp("draft")).folder
        for engine in ({}, {"ray_address": ray_address})
    ]
    for name in ("vectors", "queries"):
        np.testing.assert_allclose(
            *(arrays.load(folder / "models" / "multisage", name) for folder in folders), atol=1e-5
        )


def test_a_cluster_that_cannot_be_used_is_reported_before_training(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError("Failed to connect.")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=refuse))
    with pytest.raises(TrainingError, match="must run on a node of the cluster"):
        trainer_for("pinsage", planted.dataset(), items={"ray_address": "cluster:6379"})
