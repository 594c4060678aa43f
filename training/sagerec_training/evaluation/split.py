"""Sets interactions aside, so that no figure rests on what a model trained on."""

from dataclasses import dataclass

from sagerec_training.data.histories import Histories


@dataclass(frozen=True)
class Split:
    """Three disjoint parts of the data. Validation guides training, and only `test` is reported."""

    train: Histories
    validation: Histories
    test: Histories
    description: str
