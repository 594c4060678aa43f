"""Where versions and edits are kept, and what a new version must show to go live."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, SecretStr, field_validator

from sagerec_index.schema.base import Strict

_POSTGRESQL = ("postgresql://", "postgres://", "postgresql+psycopg://")


class StoreSettings(Strict):
    model_config = ConfigDict(hide_input_in_errors=True)

    store: str = Field("store", min_length=1)
    """The folder that holds the versions, or an fsspec URL such as s3://bucket/path."""
    database_url: SecretStr | None = None
    """A postgresql:// URL for the live edits and events and, with a remote store, the training lock."""
    keep_events_days: float | None = Field(None, gt=0)
    """Each training deletes the live events that are older than this. By default they stay."""
    keep_versions: int = Field(5, ge=2)
    """How many of the newest versions are kept. The live one and the one before it are always kept."""
    experiment_people: int = Field(10_000_000, ge=1)
    """An experiment counts at most this many people. Later ones still get an arm."""
    cache_dir: Path | None = None
    """The folder to which a remote store's versions are copied. The default is a temporary one."""
    max_data_drop: float = Field(0.25, ge=0, le=1)
    """The gate rejects data that has shrunk by more than this share of its peak."""
    max_lift_drop: float = Field(0.1, ge=0, le=1)
    """The gate rejects a model whose lift over popularity clearly fell by over this share of its peak."""

    @field_validator("store", mode="before")
    @classmethod
    def _as_text(cls, store: Any) -> Any:
        return str(store) if isinstance(store, Path) else store

    @field_validator("database_url")
    @classmethod
    def _names_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(_POSTGRESQL):
            raise ValueError("must begin with postgresql://")
        return url or None
