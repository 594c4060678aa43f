"""The choice of device, with torch's answers about the GPU stood in for."""

import warnings

import pytest
import torch

from sagerec_index.schema.errors import TrainingError
from sagerec_training.nn.runtime import CPU, choose_device


def old_card(monkeypatch):
    def fail(_):
        raise torch.AcceleratorError("CUDA error: no kernel image is available\nFor debugging consider")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", fail)
    return "no kernel image is available. The pinned torch needs"


def old_driver(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: bool(warnings.warn("The driver is too old.", stacklevel=1))
    )
    return "driver is too old. The pinned torch needs"


@pytest.mark.parametrize("fault", [old_card, old_driver])
def test_a_gpu_that_does_not_work_is_explained(fault, monkeypatch, capsys):
    reason = fault(monkeypatch)
    assert choose_device("auto") == CPU
    assert reason in capsys.readouterr().err
    with pytest.raises(TrainingError, match=reason):
        choose_device("cuda")


def test_a_machine_without_a_gpu_takes_the_cpu_quietly(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == CPU
    assert not capsys.readouterr().err
    with pytest.raises(TrainingError, match="finds no GPU"):
        choose_device("cuda")
