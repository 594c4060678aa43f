"""What a trained model hands over for publishing: plain arrays, and no torch."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sagerec_index.schema.errors import TrainingError
from sagerec_index.schema.manifest import CurvePoint, Task
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array


@dataclass(frozen=True)
class Learned:
    name: str
    vectors: Array
    """One float32 row for each item. Its product with a query is a logit."""
    curve: list[CurvePoint]
    tables: dict[str, Array] = field(default_factory=dict)
    """What serving needs to build a query, such as `queries`."""
    network: bytes | None = None
    """ONNX, where serving has to run a network."""

    def __post_init__(self) -> None:
        if not all(np.isfinite(array).all() for array in (self.vectors, *self.tables.values())):
            raise TrainingError(f"{self.name} diverged: its vectors are not finite. Lower its learning_rate.")

    def save_query_side(self, folder: Path, task: Task) -> None:
        for name, table in self.tables.items():
            arrays.save(folder, f"{task}.{name}", table)
        if self.network is not None:
            (folder / f"{task}.onnx").write_bytes(self.network)
