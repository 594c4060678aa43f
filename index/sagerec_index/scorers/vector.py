"""One model's item vectors, with what is needed to build a query."""

from pathlib import Path

import numpy as np

from sagerec_index.schema.manifest import Task
from sagerec_index.scorers.network import Network
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array


class Space:
    """A vector is the model's columns, of which the last is popularity, then the content columns."""

    def __init__(self, folder: Path, task: Task, content_width: int) -> None:
        names = (file.name.removesuffix(".npy") for file in folder.glob(f"{task}.*.npy"))
        self.tables = {name.removeprefix(f"{task}."): arrays.load(folder, name) for name in names}
        self.vectors = self.tables["vectors"]
        self.model_width: int = self.vectors.shape[1] - content_width
        self.network = Network(file) if (file := folder / f"{task}.onnx").exists() else None

    @staticmethod
    def write_vectors(folder: Path, task: Task, learned: Array, content: Array) -> None:
        arrays.save(folder, f"{task}.vectors", np.hstack([learned, content], dtype=np.float32))
