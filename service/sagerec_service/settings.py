"""How the service listens, caches and guards itself."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr

from sagerec_index.schema.base import Strict


def _none_if_blank(value: object) -> object:
    """Compose passes an unset variable as an empty one, and a secret read from a file ends in a newline."""
    text = value.get_secret_value() if isinstance(value, SecretStr) else value
    return text.strip() or None if isinstance(text, str) else text


def _check_scheme(url: SecretStr | None) -> SecretStr | None:
    if url and not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("must start with redis://, rediss:// or unix://")
    return url


Secret = Annotated[SecretStr | None, BeforeValidator(_none_if_blank)]


class ServiceSettings(Strict):
    model_config = ConfigDict(hide_input_in_errors=True)

    host: str = Field("127.0.0.1", min_length=1)
    """The address on which the service listens."""
    port: int = Field(8000, ge=0, le=65535)
    """The port on which the service listens."""
    workers: int = Field(1, ge=1, le=256)
    """How many processes answer requests. Each keeps one core busy."""
    redis_url: Annotated[Secret, AfterValidator(_check_scheme)] = None
    """The URL of a Redis server through which workers and replicas share answers."""
    redis_seconds: int = Field(600, ge=1, le=30 * 86400)
    """How many seconds Redis keeps an answer."""
    cache_megabytes: int = Field(128, ge=0)
    """How many megabytes of answers each worker keeps in its memory."""
    trend_seconds: float = Field(10, ge=0.1, le=3600)
    """After at most this many seconds, new events reach the trends and the cached lists about items."""
    api_key: Secret = None
    """When this key is set, every query needs it or the admin key."""
    events_key: Secret = None
    """This key allows POST /events and nothing else. It belongs on the site's server, never in a browser."""
    admin_key: Secret = None
    """This key is needed to change the catalogue or a person's events. It allows every other request too."""
