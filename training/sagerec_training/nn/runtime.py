"""Where and how one training runs: seed, device, precision and process group."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.arrays import Array
from sagerec_training.nn.process_group import is_distributed


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    rank: int = 0
    world_size: int = 1
    progress: bool = False

    @property
    def matmul_dtype(self) -> torch.dtype:
        """bfloat16 where the hardware multiplies it natively. Weights and sums stay float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32

    def generator(self, device: torch.device | None = None) -> torch.Generator:
        """A seeded stream for sampling batches, different in each process."""
        return torch.Generator(device or self.device).manual_seed(self.seed * self.world_size + self.rank)

    def tensor(self, array: Array) -> torch.Tensor:
        return torch.tensor(array, device=self.device)


@contextmanager
def start(seed: int, device_name: str, progress: bool) -> Iterator[Runtime]:
    """Picks the device, and joins the process group when started by `torchrun`."""
    if device_name == "cuda" and not torch.cuda.is_available():
        raise TrainingError("the device is cuda, but torch finds no GPU. Pass --device auto or cpu.")
    on_gpu = device_name != "cpu" and torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if on_gpu:
        if device.index >= torch.cuda.device_count():
            raise TrainingError(
                f"torchrun started more processes than there are GPUs ({torch.cuda.device_count()})"
            )
        torch.cuda.set_device(device)
    torch.manual_seed(seed)
    if not is_distributed():
        yield Runtime(seed, device, progress=progress)
        return
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    try:
        rank = distributed.get_rank()
        yield Runtime(seed, device, rank, distributed.get_world_size(), progress and rank == 0)
    finally:
        distributed.destroy_process_group()
