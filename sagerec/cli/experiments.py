"""The commands under `sagerec experiment`."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic_core import to_json
from typer import Argument, BadParameter, Option

from sagerec.cli.options import AsJson, switch
from sagerec.cli.queries import store_option
from sagerec.cli.terminal import say, show_json, show_table
from sagerec.settings import Settings
from sagerec_index.schema.experiments import Experiment, ExperimentReport
from sagerec_index.schema.spelling import options_from

if TYPE_CHECKING:
    from sagerec_index.experiments.lifecycle import Experiments

ABOUT = """Compare the service with another version or other options, on real visitors.

sagerec experiment start against-trend --option model=popular --goal purchase
sagerec experiment report against-trend
"""

Name = Annotated[str, Argument(help="The experiment's name.")]


@store_option
def start(
    name: Name,
    settings: Settings,
    version: Annotated[str | None, Option(help="The version that answers in arm b.", metavar="NAME")] = None,
    option: Annotated[
        list[str] | None, Option(help="Arm b's default for an option of the queries.", metavar="NAME=VALUE")
    ] = None,
    share: Annotated[float, Option(help="The share of people in arm b.", metavar="NUMBER")] = 0.5,
    goal: Annotated[
        str | None, Option(help="The event type that converts. By default, any liked event.", metavar="EVENT")
    ] = None,
) -> None:
    """Split people between the service as it is (arm a) and a change to it (arm b).

    sagerec experiment start retrained --version 20260301-030000-1f2e3d --goal purchase
    sagerec experiment start varied --option diversity=0.3 --option max_per=brand:2 --share 0.2
    """
    given = [text.partition("=") for text in option or ()]
    if not all(equals for _, equals, _ in given):
        raise BadParameter("--option takes NAME=VALUE, such as likeness=0")
    options = options_from((key.strip().replace("-", "_"), value) for key, _, value in given)
    say(*_description(_experiments(settings).start(name, version, options, share, goal)))
    say("Services take it up within a second or two. Only queries with `user_id` or `visitor_id` count.")


@store_option
def report(name: Name, settings: Settings, as_json: AsJson = False) -> None:
    """Show each arm's people and conversions, and the verdict. It is safe to look at any time.

    sagerec experiment report retrained --json
    """
    _show(_experiments(settings).report(name), as_json)


@store_option
def stop(
    name: Name,
    settings: Settings,
    promote: Annotated[bool, switch("--promote", "Make arm b the service.")] = False,
    as_json: AsJson = False,
) -> None:
    """End an experiment, and keep its final report.

    sagerec experiment stop retrained --promote
    """
    _show(_experiments(settings).stop(name, promote), as_json)


@store_option
def defaults(
    settings: Settings,
    clear: Annotated[bool, switch("--clear", "Go back to sagerec's own defaults.")] = False,
) -> None:
    """Show the defaults for query options that promotions have set.

    sagerec experiment defaults --clear
    """
    from sagerec_index.experiments.lifecycle import promoted_options

    experiments = _experiments(settings)
    if clear:
        experiments.clear_defaults()
    say(_spelled(promoted_options(experiments.records())) or "The queries have sagerec's own defaults.")


def _experiments(settings: Settings) -> "Experiments":
    from sagerec.snapshot import store_at
    from sagerec_index.experiments.lifecycle import Experiments

    return Experiments(store_at(settings))


def _show(report: ExperimentReport, as_json: bool) -> None:
    if as_json:
        return show_json(to_json(report))
    say(*_description(report), "")
    rows = [
        (name, f"{arm.people:,}", f"{arm.converted:,}", f"{arm.rate:.2%}")
        for name, arm in report.arms.items()
    ]
    show_table(("Arm", "People", "Converted", "Rate"), rows, numeric=("People", "Converted", "Rate"))
    if report.difference is not None:
        say("", f"Arm b's rate minus arm a's is {100 * report.difference:+.2f} percentage points.")
    say(f"Verdict: {report.verdict}. {report.summary}", style="bold")
    say(*(f"Warning: {warning}" for warning in report.warnings), style="yellow")


def _description(experiment: Experiment) -> list[str]:
    state = f"has been running since {experiment.started:%Y-%m-%d %H:%M} UTC"
    if experiment.stopped:
        state = f"stopped on {experiment.stopped:%Y-%m-%d %H:%M} UTC"
        state += ", and arm b became the service" if experiment.promoted else ""
    changes = [experiment.version and f"version {experiment.version}", _spelled(experiment.options)]
    change = " and ".join(filter(None, changes)) or "the same lists as arm a"
    goal = f"an event of the type {experiment.goal}" if experiment.goal else "any liked event"
    return [
        f"The experiment {experiment.name} {state}.",
        f"Arm b: {100 * experiment.share:g}% of people, with {change}. The goal is {goal}.",
    ]


def _spelled(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}={to_json(value).decode()}" for name, value in options.items())
