"""Settings of PinSAGE and MultiSAGE."""

from pydantic import Field

from sagerec_index.schema import Strict


class ItemSettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The most training steps. By default they follow the size of the data."""
    dimensions: int = Field(128, ge=8, le=1024, multiple_of=4)
    learning_rate: float = Field(1e-2, gt=0)
    text_model: str | None = None
    """A sentence-transformers model, by name or folder, that embeds titles and descriptions."""
    ray_address: str | None = None
    """A Ray cluster that computes the final embeddings."""
