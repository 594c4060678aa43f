"""Settings of PinSAGE and MultiSAGE."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class ItemSettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The largest number of training steps. By default it follows the size of the data."""
    batch_size: int = Field(2048, ge=1)
    """How many query items each process trains on in one step."""
    negatives: int = Field(1024, ge=1)
    """How many sampled items the queries of a batch share as wrong answers."""
    learning_rate: float = Field(0.008, gt=0)
    """The highest learning rate, reached after the warm-up."""
    dimensions: int = Field(128, ge=8, le=1024, multiple_of=8)
    """How many numbers an item's embedding has."""
    layers: int = Field(1, ge=0, le=3)
    """How many graph convolutions are stacked."""
    neighbours: int = Field(50, ge=1, le=500)
    """How many neighbours in the graph each item keeps."""
    heads: Literal[0, 1, 2, 4, 8] = 0
    """How many attention heads MultiSAGE has. With 0, neighbours count by their importance alone."""
    walk: Literal["window", "uniform"] = "window"
    """Whether a random walk steps to a nearby item of a history, or to any. DGL's is always uniform."""
    window: int = Field(10, ge=1, le=50)
    """How far apart two items of a history may lie and still count as neighbours."""
    backward_weight: float = Field(0.7, ge=0, le=1)
    """How much an earlier item of a history counts as a neighbour, where a later one counts 1."""
    folds: int = Field(20, ge=1, le=100)
    """Users are split into this many folds. A step learns one fold's pairs from the others' graph.
    With 1, the graph also holds the pairs that are being learned."""
    id_dropout: float = Field(0.5, ge=0, le=1)
    """The chance that training hides an item's id embedding, so that it learns from its features."""
    cold_weight: float = Field(0.2, ge=0)
    """The weight of the loss on query items that have only their features, as new items do."""
    context_weight: float = Field(0.3, ge=0)
    """The weight of MultiSAGE's loss on queries with a genre mask. With 0, it learns no mask."""
    loss: Literal["softmax", "margin"] = "softmax"
    """The training loss. `margin` also brings the paper's hard negatives and its two output layers."""
    count_evidence: bool = True
    """Whether the model's scores are corrected by how often two items were taken together."""
    text_model: str | None = None
    """A sentence-transformers model, by name or folder, that embeds titles and descriptions."""
    ray_address: str | None = None
    """The address of a Ray cluster that computes the final embeddings."""

    def as_published(self) -> Self:
        """The papers' values, for whatever was not set by hand."""
        return self.unless_set(
            layers=2,
            heads=2,
            negatives=500,
            learning_rate=0.02,
            walk="uniform",
            backward_weight=1,
            folds=1,
            id_dropout=0,
            cold_weight=0,
            loss="margin",
            count_evidence=False,
        )
