"""Puts the commands together, and turns errors into messages and exit statuses."""

import inspect
import io
import signal
import sys
from typing import Annotated, Any, NoReturn

from typer import Exit, Option, Typer

from sagerec.cli import database, experiments, operating, queries, training
from sagerec.cli.terminal import say
from sagerec_index.schema.errors import BusyError, DataError, RejectedError, SagerecError

_COMMANDS = {
    "Start": [operating.demo, training.train, operating.serve],
    "Ask": [queries.similar, queries.recommend, queries.trending, queries.export],
    "Data": [training.check, training.evaluate, training.download],
    "Operate": [
        training.schedule,
        operating.versions,
        operating.rollback,
        operating.repair,
        operating.erase,
        database.database,
    ],
}
_EXPERIMENT_COMMANDS = [experiments.start, experiments.report, experiments.stop, experiments.defaults]
_EXAMPLES = """sagerec train orders.csv --items products.csv
sagerec similar "red kettle"
sagerec serve"""
_STATUSES: dict[type, int] = {RejectedError: 3, BusyError: 4}


def build() -> Typer:
    app = Typer(
        epilog=_epilog(_EXAMPLES),
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for panel, commands in _COMMANDS.items():
        for command in commands:
            app.command(**_help(command.__doc__), rich_help_panel=panel)(command)
    group = Typer(no_args_is_help=True)
    for command in _EXPERIMENT_COMMANDS:
        group.command(**_help(command.__doc__))(command)
    app.add_typer(group, name="experiment", **_help(experiments.ABOUT), rich_help_panel="Operate")
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the locale's encoding
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files go
    run(sys.argv[1:])


def run(arguments: list[str]) -> None:
    try:
        build()(arguments, prog_name="sagerec")
    except (SagerecError, OSError) as error:
        message = error.quoted if isinstance(error, DataError) and sys.stderr.isatty() else str(error)
        _fail(message, _STATUSES.get(type(error), 1))
    except ModuleNotFoundError as error:
        _fail(f"this needs the package {error.name}, which is not installed. See docs/usage.md#installation.")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"sagerec {version('sagerec')}")
        raise Exit


def _root(
    version: Annotated[
        bool,
        Option("--version", help="Show the version.", metavar="", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Graph recommenders, trained from an interaction log and served over HTTP."""


def _help(docstring: str | None) -> dict[str, Any]:
    """Its first paragraph is a summary, and the rest are examples."""
    summary, _, examples = inspect.cleandoc(docstring or "").partition("\n\n")
    return {"help": summary, "epilog": _epilog(examples)}


def _epilog(examples: str) -> str:
    return "[bold]Examples[/]\n" + examples


def _fail(message: str, status: int = 1) -> NoReturn:
    say(*f"Error: {message}".split("\n"), style="red", aside=True)
    sys.exit(status)
