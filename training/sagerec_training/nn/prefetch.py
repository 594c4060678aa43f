"""The paper's producer-consumer scheme: CPU threads prepare batches while the GPU trains."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch.utils._pytree import tree_map_only

T = TypeVar("T")


def moved(tensors: T, device: torch.device) -> T:
    """Any nest of tuples and lists of tensors, on `device`."""
    on_device: T = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), tensors)
    return on_device


def prefetched(producers: Sequence[Iterator[T]], device: torch.device) -> Iterator[T]:
    """Takes from the endless producers in turn, so that the order doesn't depend on their speed."""
    with ThreadPoolExecutor(len(producers)) as threads:
        pending = deque((producer, threads.submit(next, producer)) for producer in producers)
        while True:
            producer, future = pending.popleft()
            batch = future.result()
            pending.append((producer, threads.submit(next, producer)))
            yield moved(batch, device)
