"""Settings of NGCF and LightGCN."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class UserSettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The most training steps. By default they follow the size of the data."""
    batch_size: int = Field(8192, ge=1)
    """Users in one step of one process."""
    negatives: int = Field(2048, ge=1)
    """Negatives shared by a batch."""
    learning_rate: float = Field(0.1, gt=0)
    """Of the embeddings, at its peak."""
    dimensions: int = Field(256, ge=8, le=1024, multiple_of=8)
    """Of a user's or item's final vector. NGCF divides them among the layers that it joins."""
    layers: int = Field(3, ge=1, le=6)
    """How many hops a signal travels."""
    own_embedding: bool = False
    """Whether a node's embedding is part of its own vector, or only reaches it through its neighbours."""
    node_dropout: float = Field(0, ge=0, lt=1)
    """How often a node sends no messages."""
    message_dropout: float = Field(0, ge=0, lt=1)
    """Of NGCF's layers."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """`bpr` comes with the papers' inner product and L2 penalty."""
    temperature: float = Field(0.1, ge=0.01)
    """Divides the softmax's cosines."""

    def as_published(self, name: str) -> Self:
        dropout, dimensions = (0.1, 256) if name == "ngcf" else (0, 64)
        return self.unless_set(
            dimensions=dimensions,
            own_embedding=True,
            node_dropout=dropout,
            message_dropout=dropout,
            loss="bpr",
            learning_rate=0.02,
        )
