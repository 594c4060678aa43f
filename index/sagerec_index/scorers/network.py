"""Runs an exported network."""

from functools import cached_property
from pathlib import Path
from typing import Any

from sagerec_index.version.arrays import Array


class Network:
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
