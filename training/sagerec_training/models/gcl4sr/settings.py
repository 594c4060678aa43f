"""Settings of GCL4SR."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class HistorySettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The largest number of training steps. By default it follows the size of the data."""
    batch_size: int = Field(4096, ge=1)
    """How many next items each process predicts in one step."""
    negatives: int = Field(3072, ge=1)
    """How many sampled items the queries of a batch share as wrong answers."""
    learning_rate: float = Field(0.01, gt=0)
    """The highest learning rate of the embeddings, reached after the warm-up."""
    weight_decay: float = Field(1, ge=0)
    """The weight decay of the embeddings."""
    dimensions: int = Field(128, ge=8, le=1024, multiple_of=8)
    """How many numbers an item's embedding has."""
    length: int = Field(50, ge=2, le=500)
    """How many of a history's latest items the model reads."""
    layers: int = Field(2, ge=1, le=8)
    """How many self-attention layers read a history."""
    heads: Literal[1, 2, 4, 8] = 2
    """How many heads each self-attention layer has."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """The dropout rate on the inputs and layers of the history's encoder."""
    neighbours: int = Field(10, ge=0, le=100)
    """How many neighbours are sampled for each item and hop. 0 leaves out the graph and its losses."""
    graph_in_embeddings: bool = True
    """Whether an item's graph state is also added to its embedding, as an input and as a result."""
    genre_weight: float = Field(1, ge=0)
    """How strongly an item's genres add to its embedding. 0 learns from ids alone."""
    id_dropout: float = Field(0.4, ge=0, lt=1)
    """The chance that training hides an item's id embedding, leaving its graph state and genres."""
    contrastive_weight: float = Field(0.02, ge=0)
    """The weight of the loss that makes two sampled graph views of a history agree."""
    alignment_weight: float = Field(0.1, ge=0)
    """The weight of the loss (MMD) that keeps a history's graph views close to its embeddings."""
    similarity: Literal["cosine", "product"] = "cosine"
    """How a history is compared with an item. `cosine` also learns a temperature and a popularity term."""

    def as_published(self) -> Self:
        return self.unless_set(
            dimensions=64,
            neighbours=20,
            graph_in_embeddings=False,
            genre_weight=0,
            contrastive_weight=1.0,
            similarity="product",
        )
