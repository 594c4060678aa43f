"""Counts in each worker, and reports for all of them."""

from multiprocessing.sharedctypes import RawArray

_BYTES_FOR_EACH_WORKER = 2**14  # an endpoint takes 256


class MetricsMemory:
    """Room for every worker's counters. Workers inherit it, and it has no file that could be swept away."""

    def __init__(self, workers: int = 1) -> None:
        self.workers = workers
        self.buffer = RawArray("b", workers * _BYTES_FOR_EACH_WORKER)
