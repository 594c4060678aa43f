"""The base of every settings and request model."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def unless_set(self, **values: object) -> Self:
        """A copy with these values for whatever was not set by hand."""
        return self.model_copy(update={k: v for k, v in values.items() if k not in self.model_fields_set})


class Stored(Strict):
    """Read from a store, where a later release may have added keys."""

    model_config = ConfigDict(extra="ignore")
