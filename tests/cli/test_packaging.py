"""The files that describe installations agree with each other and with the command line."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import grimp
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


def test_compose_is_valid_and_stays_on_loopback():
    command = [program("docker-compose", "docker-compose"), "--env-file", os.devnull, "--profile", "gpu"]
    config = subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT)
    services, dockerfile = json.loads(config)["services"], (ROOT / "Dockerfile").read_text()
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    for name in ("service", "trainer", "trainer-gpu"):
        assert f" AS {services[name]['build']['target']}\n" in dockerfile
    assert parse(services["trainer"]["command"])["cron"]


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
    job, service = (
        next(yaml.safe_load_all((folder / f).read_text())) for f in ("cronjob.yaml", "service.yaml")
    )
    for pod in (job["spec"]["jobTemplate"]["spec"]["template"], service["spec"]["template"]):
        assert pod["spec"]["enableServiceLinks"] is False
        parse(pod["spec"]["containers"][0]["args"])
