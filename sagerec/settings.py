"""Every setting in one schema, and where its value comes from: options, then variables, then the file.

pydantic-settings would add a quarter to the time that every command takes to read its settings, and its
errors don't say which variable, option or file held the bad value.
"""

import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from sagerec_index.schema.errors import SagerecError
from sagerec_index.store.settings import StoreSettings
from sagerec_service.settings import ServiceSettings
from sagerec_training.settings import TrainSettings

Part = TypeVar("Part", bound=BaseModel)


class SettingsError(SagerecError):
    """A setting is unknown or has a bad value. The message never holds the value, which may be a secret."""


class Given(NamedTuple):
    value: object
    origin: str
    """Where the user wrote it, for error messages."""


class Settings(ServiceSettings, StoreSettings, TrainSettings):
    """The keys of the TOML file. `Settings(...)` takes its arguments alone, and `load` looks around."""

    @classmethod
    def load(cls, config: str | Path | None = None, options: Mapping[str, Given] | None = None) -> Self:
        """Reads `config` or the file that SAGEREC_CONFIG names, and the SAGEREC_* variables."""
        config = config or os.environ.get("SAGEREC_CONFIG")
        given = {**(_from_file(Path(config)) if config else {}), **_from_environment(), **(options or {})}
        try:
            return cls.model_validate(_nested(given))
        except ValidationError as error:
            raise SettingsError("\n".join(_problems(error, given))) from None

    def part(self, kind: type[Part]) -> Part:
        """The settings of one package alone, so that keys don't travel to the others."""
        return kind.model_validate({name: getattr(self, name) for name in kind.model_fields})


@cache
def fields(schema: type[BaseModel] = Settings) -> dict[str, FieldInfo]:
    """Every setting by its dotted key, such as `data.user_column`."""
    found = {}
    for name, field in schema.model_fields.items():
        if isinstance(field.default, BaseModel):
            found.update({f"{name}.{key}": inner for key, inner in fields(type(field.default)).items()})
        else:
            found[name] = field
    return found


def _variable(key: str) -> str:
    return "SAGEREC_" + key.upper().replace(".", "__")


def _from_file(file: Path) -> dict[str, Given]:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"can't read the settings in {file}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}") from None
    return {key: Given(value, f"{key} in {file}") for key, value in _flattened(table)}


def _flattened(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in table.items():
        if isinstance(value, dict) and prefix + name not in fields():
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _from_environment() -> dict[str, Given]:
    keys = {_variable(key): key for key in fields()}
    given = {}
    for name, value in os.environ.items():
        # Compose passes unset variables as empty, and Kubernetes describes a Service as NAME_PORT=tcp://...
        if not name.startswith("SAGEREC_") or not value or (value.startswith("tcp://") and "_PORT" in name):
            continue
        if name in keys:
            given[keys[name]] = Given(value, name)
        elif close := get_close_matches(name, keys, n=1, cutoff=0.93):
            # Other programs may share the prefix, but a misspelt key would leave the service open.
            raise SettingsError(f"{name}: no such setting. Did you mean {close[0]}?")
    return given


def _nested(given: Mapping[str, Given]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, (value, origin) in given.items():
        if key not in fields():
            raise SettingsError(f"{origin}: no such setting. {_suggestion(key)}")
        if isinstance(value, str):
            value = _parsed(value, fields()[key].annotation, origin)
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return nested


def _parsed(text: str, kind: object, origin: str) -> object:
    """pydantic reads every other type from text."""
    if get_origin(kind) is dict:
        return dict(_pair(pair, origin) for pair in text.split(","))
    return {str(choice): choice for choice in get_args(kind) if isinstance(choice, int)}.get(text, text)


def _pair(text: str, origin: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise SettingsError(f"{origin}: expected NAME=VALUE pairs, with commas between them")
    return name.strip(), value.strip()


def _suggestion(key: str) -> str:
    """The right name in the wrong section counts as closest."""
    name = key.rpartition(".")[2].replace("-", "_")
    close = [known for known in fields() if name in known.split(".")]
    close = close[:3] or get_close_matches(key, fields(), n=1)
    return f"Did you mean {' or '.join(close)}?" if close else "docs/settings.md lists them all."


def _problems(error: ValidationError, given: Mapping[str, Given]) -> Iterator[str]:
    for problem in error.errors():
        path = ".".join(map(str, problem["loc"]))
        origin = next((given[key].origin for key in given if f"{path}.".startswith(f"{key}.")), path)
        yield f"{origin or 'settings'}: {problem['msg'].removeprefix('Value error, ')}"
