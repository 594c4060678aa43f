"""Exports a network, so that serving runs the trained code without torch."""

import logging
import warnings
from copy import deepcopy

import torch
from torch import nn


def to_onnx(network: nn.Module, example: dict[str, torch.Tensor], varying: set[str]) -> bytes:
    """`example` names the arguments of `forward`. Those in `varying` may have any length."""
    shapes = {name: {0: torch.export.Dim.DYNAMIC} if name in varying else None for name in example}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            deepcopy(network).cpu().eval(),
            kwargs={name: value.cpu() for name, value in example.items()},
            input_names=list(example),
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the trainer's file paths
    return bytes(model.SerializeToString())
