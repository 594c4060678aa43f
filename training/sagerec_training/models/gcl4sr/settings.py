"""Settings of GCL4SR."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class HistorySettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The most training steps. By default they follow the size of the data."""
    batch_size: int = Field(4096, ge=1)
    """Predictions in one step of one process."""
    negatives: int = Field(3072, ge=1)
    """Negatives shared by a batch."""
    learning_rate: float = Field(0.01, gt=0)
    """Of the embeddings, at its peak."""
    weight_decay: float = Field(1, ge=0)
    """Of the embeddings."""
    dimensions: int = Field(128, ge=8, le=1024, multiple_of=8)
    """Of an embedding."""
    length: int = Field(50, ge=2, le=500)
    """How many of a history's latest items the model reads."""
    layers: int = Field(2, ge=1, le=8)
    """Of self-attention."""
    heads: Literal[1, 2, 4, 8] = 2
    """Of self-attention."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Of the encoder's inputs and layers."""
    neighbours: int = Field(10, ge=0, le=100)
    """Sampled for each item and hop of a view. 0 leaves out the graph, and the two losses that need it."""
    graph_in_embeddings: bool = True
    """Whether an item's graph state is also added to its embedding, as an input and as a result."""
    genre_weight: float = Field(1, ge=0)
    """How strongly an item's genres add to its embedding. 0 learns from ids alone."""
    id_dropout: float = Field(0.4, ge=0, lt=1)
    """How often an item has to do with its graph state and genres alone."""
    contrastive_weight: float = Field(0.02, ge=0)
    """Of the loss that makes a history's two views agree."""
    alignment_weight: float = Field(0.1, ge=0)
    """Of the MMD between a history's embeddings and its gated views."""
    similarity: Literal["cosine", "product"] = "cosine"
    """`cosine` comes with a learned temperature and popularity term."""

    def as_published(self) -> Self:
        return self.unless_set(
            dimensions=64,
            neighbours=20,
            graph_in_embeddings=False,
            genre_weight=0,
            contrastive_weight=1.0,
            similarity="product",
        )
