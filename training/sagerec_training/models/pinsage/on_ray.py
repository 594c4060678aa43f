"""Runs inference's stages on a Ray cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sagerec_index.schema.errors import TrainingError
from sagerec_index.version.arrays import Array
from sagerec_training.models.pinsage.inference import ITEMS_AT_ONCE, Engine, Stage


@contextmanager
def ray_engine(address: str) -> Iterator[Engine]:
    try:
        import ray
    except ImportError as error:
        raise TrainingError('inference on Ray needs the extra: pip install ".[ray]"') from error
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise TrainingError(f"can't reach the Ray cluster at {address}: {error}") from error
    ray.data.DataContext.get_current().enable_progress_bars = False

    def engine(stage: Stage, item_count: int) -> Tensor:
        # The stage holds the previous layer. Ray sends it to each machine once.
        mapped = ray.data.range(item_count, override_num_blocks=1 + item_count // ITEMS_AT_ONCE).map_batches(
            partial(_run_stage, stage=ray.put(stage)), batch_size=ITEMS_AT_ONCE
        )
        parts = list(mapped.iter_batches(batch_size=ITEMS_AT_ONCE))
        order = np.concatenate([part["id"] for part in parts]).argsort()
        return torch.from_numpy(np.concatenate([part["state"] for part in parts])[order])

    try:
        yield engine
    finally:
        ray.shutdown()


def _run_stage(batch: Any, stage: Any) -> dict[str, Array]:
    import ray

    return {"id": batch["id"], "state": ray.get(stage)(torch.tensor(batch["id"])).numpy()}
