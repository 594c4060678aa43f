"""Settings of the models that recommend for a person."""

from pydantic import Field

from sagerec_index.schema import Strict


class UserSettings(Strict):
    """NGCF and LightGCN."""

    layers: int = Field(3, ge=1, le=8)
    """How many hops a signal travels."""


class HistorySettings(Strict):
    """GCL4SR."""

    length: int = Field(50, ge=2, le=1000)
    """How many of a history's latest items the model reads."""
