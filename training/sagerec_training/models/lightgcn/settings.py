"""Settings of NGCF and LightGCN."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class UserSettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The largest number of training steps. By default it follows the size of the data."""
    batch_size: int = Field(8192, ge=1)
    """How many users each process trains on in one step."""
    negatives: int = Field(2048, ge=1)
    """How many sampled items the queries of a batch share as wrong answers."""
    learning_rate: float = Field(0.1, gt=0)
    """The highest learning rate of the embeddings, reached after the warm-up."""
    dimensions: int = Field(256, ge=8, le=1024, multiple_of=8)
    """How many numbers a user's or item's final vector has. NGCF divides them among its layers."""
    layers: int = Field(3, ge=1, le=6)
    """How many hops of the graph reach each user's and item's vector."""
    user_embeddings: bool = False
    """Whether LightGCN learns an embedding for each user, beside those of the items. NGCF always does."""
    own_embedding: bool = False
    """Whether a node's embedding is part of its own vector, or only reaches it through its neighbours."""
    node_dropout: float = Field(0, ge=0, lt=1)
    """The chance that a user or item sends no messages in a training step."""
    message_dropout: float = Field(0, ge=0, lt=1)
    """The dropout rate on the outputs of NGCF's layers."""
    loss: Literal["softmax", "bpr"] = "softmax"
    """The training loss. `bpr` also brings the papers' inner product and L2 penalty."""
    temperature: float = Field(0.1, ge=0.01)
    """The softmax loss divides cosines by this number. A lower one stresses the hardest negatives."""

    def as_published(self, name: str) -> Self:
        dropout, dimensions = (0.1, 256) if name == "ngcf" else (0, 64)
        return self.unless_set(
            dimensions=dimensions,
            user_embeddings=True,
            own_embedding=True,
            node_dropout=dropout,
            message_dropout=dropout,
            loss="bpr",
            learning_rate=0.02,
        )
