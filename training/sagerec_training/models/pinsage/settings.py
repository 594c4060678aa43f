"""Settings of PinSAGE and MultiSAGE."""

from typing import Literal, Self

from pydantic import Field

from sagerec_index.schema.base import Strict


class ItemSettings(Strict):
    steps: int | None = Field(None, ge=1)
    """The most training steps. By default they follow the size of the data."""
    batch_size: int = Field(2048, ge=1)
    """Queries in one step of one process."""
    negatives: int = Field(1024, ge=1)
    """Negatives shared by a batch."""
    learning_rate: float = Field(0.008, gt=0)
    """At its peak."""
    dimensions: int = Field(128, ge=8, le=1024, multiple_of=8)
    """Of an embedding."""
    layers: int = Field(1, ge=0, le=3)
    """Stacked convolutions."""
    neighbours: int = Field(50, ge=1, le=500)
    """Kept for each item."""
    heads: Literal[0, 1, 2, 4, 8] = 0
    """MultiSAGE's attention heads. 0 pools by importance alone."""
    walk: Literal["window", "uniform"] = "window"
    """Whether a walk steps to a nearby item of a history, or to any. DGL's walk is always uniform."""
    window: int = Field(10, ge=1, le=50)
    """How far apart two items of a history may lie and still count as neighbours."""
    backward_weight: float = Field(0.7, ge=0, le=1)
    """What an earlier item of a history counts as a neighbour, against 1 for a later one."""
    folds: int = Field(20, ge=1, le=100)
    """A step's pairs come from one fold of the users, and its graph from the rest. 1 hides nothing."""
    id_dropout: float = Field(0.5, ge=0, le=1)
    """How often an item has to do without its id embedding."""
    cold_weight: float = Field(0.2, ge=0)
    """Of the loss on queries that have only their features."""
    context_weight: float = Field(0.3, ge=0)
    """Of MultiSAGE's loss on masked queries. 0 trains no mask."""
    loss: Literal["softmax", "margin"] = "softmax"
    """`margin` comes with the paper's hard negatives and G1/G2 head."""
    count_evidence: bool = True
    """Whether counts of pairs correct the model's scores."""
    text_model: str | None = None
    """A sentence-transformers model, by name or folder, that embeds titles and descriptions."""
    ray_address: str | None = None
    """A Ray cluster that computes the final embeddings."""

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
