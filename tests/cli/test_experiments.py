import shlex

import pytest
from typer.main import get_command

import sagerec
from sagerec.cli.app import build
from sagerec_index.experiments.lifecycle import Experiments
from sagerec_index.live.events.rows import key_of
from sagerec_index.schema.events import NewEvent

COMMANDS = get_command(build()).commands["experiment"].commands


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_parse(name):
    for example in COMMANDS[name].epilog.splitlines()[1:]:
        assert COMMANDS[name].make_context(name, shlex.split(example)[3:]).params


def test_an_experiment_is_started_read_and_promoted(cli, store):
    options = ["--option", "k=3", "--option", "not-genre=Drama", "--option", "max_per=year:1"]
    assert cli("experiment", "start", "short", *options, "--goal", "purchase").status == 0
    assert "Nobody is enrolled" in cli("experiment", "report", "short").out
    Experiments(store).enrol("short", {key_of(f"v{n}"): (n % 2, 1) for n in range(600)})
    store.events.add([NewEvent(user_id="v0", item_id="1", event="order")])
    assert "these types: order" in cli("experiment", "report", "short").out
    buyers = [*range(0, 60, 2), *range(1, 300, 2)]
    store.events.add([NewEvent(user_id=f"v{n}", item_id="1", event="purchase") for n in buyers])
    report = cli("experiment", "report", "short", "--json").json()
    assert report["arms"] == {"a": {"people": 300, "converted": 30}, "b": {"people": 300, "converted": 150}}
    assert (report["verdict"], report["warnings"]) == ("b", [])
    assert "Arm b is better" in cli("experiment", "stop", "short", "--promote").out

    assert cli("experiment", "defaults").out == 'k=3, not_genre=["Drama"], max_per={"year":1}\n'
    snapshot = sagerec.open_store()
    assert len(cli("similar", 1, "--json").ids()) == len(snapshot.recommend("u1").items) == 3
    assert (len(snapshot.similar(1, k=5).items), snapshot.export_neighbours("lists.csv")) == (5, 360)
    cli("experiment", "defaults", "--clear")
    assert len(cli("similar", 1, "--json").ids()) == 10


def test_a_bad_option_is_named(cli, store):
    assert "NAME=VALUE" in cli("experiment", "start", "test", "--option", "likeness").err
    result = cli("experiment", "start", "test", "--option", "likness=0")
    assert (result.status, "likness: no such option" in result.err) == (1, True)
