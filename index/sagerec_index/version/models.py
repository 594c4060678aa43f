"""One model's folder: its tables, and where it has them, its network and its FAISS index."""

from functools import cached_property
from pathlib import Path
from typing import Any

from sagerec_index.schema.manifest import Model
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array

NETWORK, INDEX = "network.onnx", "index"


def folder_of(version: Path, model: str) -> Path:
    return version / "models" / model


class Network:
    """Runs an exported network."""

    def __init__(self, file: Path) -> None:
        self._model = file.read_bytes()  # now, because the version may be pruned before the first call

    def __call__(self, **inputs: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, inputs)
        return outputs

    @cached_property
    def _session(self) -> Any:
        import onnxruntime  # a fifth of a second, which most commands need not spend

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return onnxruntime.InferenceSession(self._model, options, providers=["CPUExecutionProvider"])


class ModelFiles:
    """A graph model's table `vectors` has its own columns, ending in popularity, then the content's."""

    def __init__(self, version: Path, model: Model, content_width: int) -> None:
        # It loads FAISS and Numba, which listing versions and the graph models' process can do without.
        from sagerec_index.ann.index import VectorIndex

        folder = folder_of(version, model.name)
        self.name, self.described = model.name, model
        self.tables = arrays.load_all(folder)
        self.network = Network(folder / NETWORK) if (folder / NETWORK).exists() else None
        self.model_width: int = self.vectors.shape[1] - content_width if model.task else 0
        # A graph model lacks its index only while the version is being built.
        self.index = VectorIndex(folder, INDEX, self.vectors, model.index) if model.index else None

    @property
    def vectors(self) -> Array:
        return self.tables["vectors"]
