"""The training loop that every model shares."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from sagerec_index.schema.errors import TrainingError
from sagerec_index.schema.manifest import CurvePoint
from sagerec_training.nn.runtime import Runtime


@dataclass(frozen=True)
class Schedule:
    """Adam in one cycle: a linear warm-up to `learning_rate`, then a cosine down."""

    steps: int
    learning_rate: float
    weight_decay: float = 0
    """Of `nn.Embedding` tables only."""
    network_share: float = 1
    """The rate of all other parameters, as a share of the tables'."""
    warm_up: float = 0.1
    checks: int = 10
    """How often to validate in the whole run."""
    patience: int = 3
    """Stop after this many checks without a better score."""

    def rate(self, step: int, world_size: int) -> float:
        # More processes mean larger batches, which want a higher rate and a longer warm-up.
        scale = math.sqrt(world_size)
        rising = max(1, round(self.steps * min(0.5, self.warm_up * scale)))
        falling = (step - rising) / max(1, self.steps - rising + 1)
        shape = step / rising if step <= rising else (1 + math.cos(math.pi * falling)) / 2
        return self.learning_rate * scale * shape


def minimise(
    name: str,
    model: nn.Module,
    batches: Iterator[object],
    schedule: Schedule,
    runtime: Runtime,
    validate: Callable[[], float] | None = None,
) -> list[CurvePoint]:
    """Minimises `model(batch)`, and leaves the model in the state that `validate` scored highest."""
    trained = model
    if runtime.world_size > 1:
        trained = DistributedDataParallel(model, find_unused_parameters=True)
    optimiser = _optimiser(model, schedule)
    best = _BestState(model)
    curve: list[CurvePoint] = []
    losses: list[torch.Tensor] = []
    interval = math.ceil(schedule.steps / schedule.checks)
    with tqdm(range(1, schedule.steps + 1), name, disable=None if runtime.progress else True) as steps:
        for step, batch in zip(steps, batches, strict=False):
            model.train()
            for group in optimiser.param_groups:
                group["lr"] = group["share"] * schedule.rate(step, runtime.world_size)
            loss = trained(batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
            if step % interval and step < schedule.steps:
                continue
            point = _check(name, step, losses, model, runtime, validate)
            curve.append(point)
            losses.clear()
            steps.set_postfix(point.model_dump(exclude={"step"}, exclude_none=True))
            if point.validation is not None and best.offer(point.validation) >= schedule.patience:
                break
    best.restore()
    model.eval()
    return curve


def _optimiser(model: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    network = [weight for weight in model.parameters() if all(weight is not table for table in tables)]
    groups = [
        {"params": tables, "weight_decay": schedule.weight_decay, "share": 1},
        {"params": network, "weight_decay": 0, "share": schedule.network_share},
    ]
    return torch.optim.AdamW(groups, fused=True)


def _check(
    name: str,
    step: int,
    losses: list[torch.Tensor],
    model: nn.Module,
    runtime: Runtime,
    validate: Callable[[], float] | None,
) -> CurvePoint:
    loss = torch.stack(losses).mean().item()
    if not math.isfinite(loss):
        raise TrainingError(f"{name} diverged by step {step}: the loss is {loss}. Lower its learning_rate.")
    if validate is None:
        return CurvePoint(step=step, loss=loss)
    model.eval()
    with torch.no_grad():
        score = torch.tensor(validate(), device=runtime.device)
    if runtime.world_size > 1:
        distributed.broadcast(score, 0)  # every process must stop at the same step
    return CurvePoint(step=step, loss=loss, validation=score.item())


class _BestState:
    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._score = -math.inf
        self._state: dict[str, torch.Tensor] | None = None
        self._misses = 0

    def offer(self, score: float) -> int:
        """Keeps the model's state unless an earlier one scored higher, and returns the misses in a row."""
        if score < self._score:
            self._misses += 1
        else:
            self._score, self._state, self._misses = score, deepcopy(self._model.state_dict()), 0
        return self._misses

    def restore(self) -> None:
        if self._state is not None:
            self._model.load_state_dict(self._state)
