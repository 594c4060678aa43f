"""Where and how one training runs: its seed, device, precision and process group."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed
from torch.utils._pytree import tree_map_only

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.arrays import Array
from sagerec_training.nn.process_group import is_distributed

T = TypeVar("T")

CPU = torch.device("cpu")
_GPU_NEED = "The pinned torch needs NVIDIA's driver 580 or later, and a Turing card (T4, RTX 20) or later."


@dataclass(frozen=True)
class Runtime:
    seed: int = 0
    device: torch.device = CPU
    rank: int = 0
    world_size: int = 1
    progress: bool = False

    @property
    def device_name(self) -> str:
        """As a version records it, such as `cpu` or `2 x cuda (NVIDIA L4)`."""
        name = "cpu" if self.device == CPU else f"cuda ({torch.cuda.get_device_name(self.device)})"
        return name if self.world_size == 1 else f"{self.world_size} x {name}"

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
    device = choose_device(device_name)
    torch.manual_seed(seed)
    if not is_distributed():
        yield Runtime(seed, device, progress=progress)
        return
    distributed.init_process_group("gloo" if device == CPU else "nccl")
    try:
        rank = distributed.get_rank()
        yield Runtime(seed, device, rank, distributed.get_world_size(), progress and rank == 0)
    finally:
        distributed.destroy_process_group()


def choose_device(name: str) -> torch.device:
    """`auto` takes a GPU that works. Where there is one that doesn't, it says why and takes the CPU."""
    if name == "cpu":
        return CPU
    # Where the driver is too old, torch only warns and reports no GPU.
    with warnings.catch_warnings(record=True, action="always") as complaints:
        found = torch.cuda.is_available()
    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if found and gpu.index >= (count := torch.cuda.device_count()):
        raise TrainingError(f"torchrun started more processes than there are GPUs ({count})")
    fault = _fault_of(gpu) if found else " ".join(str(complaint.message) for complaint in complaints)
    if found and not fault:
        return gpu
    problem = f"the GPU can't be used: {fault.rstrip('.')}. {_GPU_NEED}" if fault else "torch finds no GPU."
    # A group must not be split between devices, because its processes would wait for each other.
    if name == "cuda" or (found and is_distributed()):
        raise TrainingError(f"{problem} Pass --device cpu to train without one.")
    if fault:
        print(f"Training on the CPU, because {problem}", file=sys.stderr)
    return CPU


def _fault_of(gpu: torch.device) -> str:
    """Runs one small kernel, because torch also reports cards for which it has no code."""
    try:
        torch.cuda.set_device(gpu)
        ones = torch.ones(8, 8, device=gpu)
        (ones @ ones).sum().item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return ""


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def moved(tensors: T, device: torch.device) -> T:
    """Any nest of tuples and lists of tensors, on `device`."""
    on_device: T = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), tensors)
    return on_device


def prefetched(producers: Sequence[Iterator[T]], device: torch.device) -> Iterator[T]:
    """PinSage's producer-consumer scheme: CPU threads prepare batches while the GPU trains.

    It takes from the endless producers in turn, so that the order doesn't depend on their speed.
    """
    with ThreadPoolExecutor(len(producers)) as threads:
        pending = deque((producer, threads.submit(next, producer)) for producer in producers)
        while True:
            producer, future = pending.popleft()
            batch = future.result()
            pending.append((producer, threads.submit(next, producer)))
            yield moved(batch, device)
