"""The files that describe installations agree with each other and with the command line."""

import json
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.main import get_command

from sagerec.cli.app import build
from sagerec.settings import Settings
from tests.servers import program

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PLAIN, EXTRAS = PYPROJECT["project"]["dependencies"], PYPROJECT["project"]["optional-dependencies"]
GROUPS = PYPROJECT["dependency-groups"]


def parse(arguments):
    """Raises unless the command line would take them."""
    return get_command(build()).commands[arguments[0]].make_context(arguments[0], arguments[1:]).params


def compose_services(folder, **dot_env):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in dot_env.items()))
    command = [program("docker-compose", "docker-compose"), "--profile", "gpu", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=folder))["services"]


def kubernetes_pods():
    """The trainer's and the service's."""
    job, service = (
        next(yaml.safe_load_all((ROOT / "deploy/kubernetes" / name).read_text()))
        for name in ("cronjob.yaml", "service.yaml")
    )
    return job["spec"]["jobTemplate"]["spec"]["template"]["spec"], service["spec"]["template"]["spec"]


def test_the_groups_repeat_the_dependencies_exactly():
    assert set(GROUPS["serve"]) < set(PLAIN)
    assert GROUPS["replicas"] == EXTRAS["postgres"] + EXTRAS["s3"]


def test_every_import_is_declared_where_it_runs():
    distributions = packages_distributions() | {"pydantic_core": ["pydantic"]}
    everything = [*PLAIN, *chain(*EXTRAS.values())]
    for packages, requirements in {
        ("sagerec_index", "sagerec_service"): GROUPS["serve"] + GROUPS["replicas"],
        ("sagerec", "sagerec_training"): everything,
    }.items():
        graph = grimp.build_graph(*packages, include_external_packages=True, cache_dir=None)
        outside = {name for name in graph.modules - sys.stdlib_module_names if not name.startswith("sagerec")}
        needed = {canonicalize_name(distributions.get(name, [name])[0]) for name in outside}
        assert needed <= {Requirement(text).name for text in requirements}


def test_the_lock_pins_every_requirement_and_names_no_source():
    pins = [Requirement(line) for line in (ROOT / "requirements.lock").read_text().splitlines()[1:]]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    assert not any(pin.url or "+" in versions[pin.name] for pin in pins)
    for group in (PLAIN, GROUPS["dev"], GROUPS["benchmarks"], *EXTRAS.values()):
        for wanted in map(Requirement, group):
            assert versions[canonicalize_name(wanted.name)] in wanted.specifier


def test_compose_is_valid_and_stays_on_loopback(tmp_path):
    services, dockerfile = compose_services(tmp_path), (ROOT / "Dockerfile").read_text()
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    for name in ("service", "trainer", "trainer-gpu"):
        assert f" AS {services[name]['build']['target']}\n" in dockerfile
    assert parse(services["trainer"]["command"])["cron"]


def test_compose_by_default_uses_its_redis_and_a_store_that_the_service_can_write(tmp_path):
    service = compose_services(tmp_path)["service"]
    assert service["environment"]["SAGEREC_REDIS_URL"] == "redis://redis:6379"
    assert [(each["target"], each.get("read_only", False)) for each in service["volumes"]] == [
        ("/store", False)
    ]
    assert "SAGEREC_STORE=/store" in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize("redis_url", ["redis://cache:6380", ""])
def test_compose_takes_settings_from_dot_env(redis_url, tmp_path):
    settings = {
        "SAGEREC_STORE": "s3://shop/models",
        "SAGEREC_REDIS_URL": redis_url,
        "SAGEREC_PORT": "9000",
        "SAGEREC_WORKERS": "3",
        **{f"SAGEREC_{kind}_KEY": f"{kind}-secret" for kind in ("API", "EVENTS", "ADMIN")},
    }
    services = compose_services(tmp_path, **settings)
    for name in ("service", "trainer", "trainer-gpu"):
        assert settings.items() <= services[name]["environment"].items()
    assert [(port["published"], port["target"]) for port in services["service"]["ports"]] == [("8000", 9000)]


def test_the_crontab_line_is_a_command():
    words = shlex.split((ROOT / "deploy/crontab").read_text().splitlines()[-1].partition(">")[0])
    assert parse(words[6:])["skip_unchanged"]


def test_kubernetes_runs_real_commands_with_real_settings(monkeypatch):
    folder = ROOT / "deploy/kubernetes"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    for literal in kustomization["configMapGenerator"][0]["literals"]:
        monkeypatch.setenv(*literal.split("="))
    assert Settings.load().store.startswith("s3://")
    assert Settings.load().redis_url
    for pod in kubernetes_pods():
        assert pod["enableServiceLinks"] is False
        parse(pod["containers"][0]["args"])


def test_the_cron_job_can_write_where_text_models_are_cached():
    trainer, _ = kubernetes_pods()
    scratch = {volume["name"] for volume in trainer["volumes"] if "emptyDir" in volume}
    mounts = trainer["containers"][0]["volumeMounts"]
    assert {mount["mountPath"] for mount in mounts if mount["name"] in scratch} == {"/tmp", "/home/sagerec"}
