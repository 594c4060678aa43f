"""Makes options from the fields of the settings and of the queries, so that each is declared once."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import Option

from sagerec.settings import Given, Settings, SettingsError, fields
from sagerec_index.schema.spelling import SPELLINGS, options_from, text_help

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

_METAVARS: dict[object, str] = {bool: "", int: "N", float: "NUMBER", str: "TEXT", list[str]: "TEXT ..."}


def switch(flag: str, help: str) -> Any:
    return Option(flag, help=help, metavar=_METAVARS[bool])


AsJson = Annotated[bool, switch("--json", "Print JSON instead of a table.")]

_CONFIG = Option("--config", help="A TOML file of settings.", metavar="FILE", rich_help_panel="Settings")
_SET = Option(
    "--set", help="Any setting, as in items.steps=200.", metavar="KEY=VALUE", rich_help_panel="Settings"
)


def with_settings(**panels: Iterable[str]) -> Decorator:
    """Replaces the parameter `settings` by --config, --set, and an option for each of these dotted keys."""
    keys = {key.rpartition(".")[2]: (key, panel) for panel, listed in panels.items() for key in listed}
    options = {name: _option(name, fields()[key], panel) for name, (key, panel) in keys.items()}
    options |= {"config": Annotated[Path | None, _CONFIG], "assignments": Annotated[list[str] | None, _SET]}

    def gather(values: dict[str, Any]) -> Settings:
        config, given = values.pop("config", None), dict(map(_assignment, values.pop("assignments", [])))
        for name, value in values.items():
            given[keys[name][0]] = Given(",".join(value) if isinstance(value, list) else value, _flag(name))
        return Settings.load(config, given)

    return _expand("settings", options, gather)


def with_query(fields: Mapping[str, FieldInfo]) -> Decorator:
    """Replaces the parameter `options` by an option for each field. It receives those that were given."""
    options = {name: _option(name, field, "Query", text_help(name)) for name, field in fields.items()}

    def gather(values: dict[str, Any]) -> dict[str, Any]:
        return values | options_from((name, text) for name in SPELLINGS for text in values.get(name, ()))

    return _expand("options", options, gather)


def _expand(target: str, options: Mapping[str, Any], gather: Callable[[dict[str, Any]], object]) -> Decorator:
    def decorate(command: Command) -> Command:
        def expanded(**values: Any) -> None:
            given = {name: value for name in options if (value := values.pop(name)) is not None}
            command(**values, **{target: gather(given)})

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = [p.replace(kind=keyword) for p in inspect.signature(command).parameters.values()]
        added = [inspect.Parameter(name, keyword, default=None, annotation=options[name]) for name in options]
        signature = inspect.Signature([p for p in own if p.name != target] + added)
        vars(expanded).update(__signature__=signature)
        expanded.__name__, expanded.__doc__ = command.__name__, command.__doc__
        return expanded

    return decorate


def _option(name: str, field: FieldInfo, panel: str, description: str | None = None) -> Any:
    """Its default is None, so that a variable or the file can still decide."""
    kind, flags = _plain_type(field.annotation), [_flag(name)]
    if len(name) == 1:
        flags.insert(0, f"-{name}")
    if field.default is True:
        flags = [f"{flags[0]}/--no-{flags[0][2:]}"]
    default = f" [dim]Default: {field.default}.[/]" if type(field.default) in (str, int, float) else ""
    help = f"{description or field.description or ''}{default}"
    option = Option(*flags, help=help, metavar=_METAVARS.get(kind), rich_help_panel=panel)
    return Annotated[kind | None, option]


def _plain_type(kind: Any) -> Any:
    """What Typer should parse. The schema checks the rest."""
    if get_origin(kind) in (Annotated, Union, UnionType):
        return _plain_type(next(inner for inner in get_args(kind) if inner is not NoneType))
    if get_origin(kind) in (tuple, dict):
        return list[str]
    return kind if kind in (bool, int, float) or get_origin(kind) is Literal else str


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _assignment(text: str) -> tuple[str, Given]:
    key, equals, value = text.partition("=")
    if not equals or not key.replace(".", "_").replace("-", "_").isidentifier():
        raise SettingsError("--set takes KEY=VALUE, such as items.steps=200")
    return key, Given(value, f"--set {key}")
