"""What every model's trainer does, and what it hands over: plain arrays, and no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ValidationError

from sagerec_index.schema.base import Strict
from sagerec_index.schema.errors import TrainingError
from sagerec_index.schema.manifest import CurvePoint, Model, Task
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Array
from sagerec_index.version.item_table import ItemTable
from sagerec_index.version.models import NETWORK
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.content import Content
from sagerec_training.settings import TrainSettings

_SCORER_OF_TASK: dict[Task, str] = {"items": "item vectors", "users": "user vectors", "histories": "sequence"}


@dataclass(frozen=True)
class Job:
    """All that one run's trainers are given."""

    catalogue: Path
    """A folder that `Catalogue` and `Featuriser` can open."""
    items: ItemTable
    trial: TrainingData | None
    """Lacks what is held out. None where the data is too small to spare any."""
    final: TrainingData
    settings: TrainSettings
    progress: bool = False


@dataclass(frozen=True)
class Learned:
    scorer: str | None
    """The name in `SCORERS` of the class that serves it."""
    tables: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)
    """Small values for the scorer and for people to read. They go into the manifest."""
    task: Task | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    network: bytes | None = None
    """ONNX, where serving has to run a network."""
    content: Content | None = None
    """The item model also works out the content vectors, which follow every graph model's own."""

    @classmethod
    def of_graph(
        cls,
        task: Task,
        vectors: Array,
        curve: list[CurvePoint],
        tables: dict[str, Array],
        network: bytes | None = None,
    ) -> Self:
        """The product of `vectors` [items, columns] with a query is a logit."""
        return cls(_SCORER_OF_TASK[task], tables | {"vectors": vectors}, {}, task, curve, network)

    @property
    def vectors(self) -> Array:
        return self.tables["vectors"]

    def described(self, name: str) -> Model:
        return Model(name=name, scorer=self.scorer, task=self.task, curve=self.curve, facts=self.facts)

    def save(self, folder: Path, content: Content) -> None:
        folder.mkdir(parents=True)
        for name, table in self.tables.items():
            is_joined = self.task and name == "vectors"
            arrays.save(
                folder, name, np.hstack([table, content.vectors], dtype=np.float32) if is_joined else table
            )
        if self.network is not None:
            (folder / NETWORK).write_bytes(self.network)


class Trainer(ABC):
    """Trains one model for one run."""

    Settings: ClassVar[type[Strict]] = Strict
    """Users set its fields as `models.NAME.FIELD`."""

    def __init__(self, name: str, job: Job) -> None:
        self.name, self.job = name, job
        try:
            self.settings: Any = self.Settings.model_validate(job.settings.models.get(name, {}))
        except ValidationError as error:
            problem = error.errors()[0]
            raise TrainingError(f"models.{name}.{problem['loc'][0]}: {problem['msg']}") from None

    @abstractmethod
    def fit(self, data: TrainingData) -> Learned | None:
        """Called for the trial, if there is one, and then for all the data. The second call may go on
        from the first. None means that the data has nothing for this model. What it returns shares no
        memory with weights that go on changing."""


def trial_then_final(trainers: Mapping[str, Trainer], job: Job) -> Iterator[dict[str, Learned]]:
    """Yields the trial's models, which have not seen what was held out, then the final ones."""
    for data in (job.trial, job.final):
        fitted = ((name, trainer.fit(data)) for name, trainer in trainers.items() if data)
        yield {name: _finite(name, learned) for name, learned in fitted if learned}


def _finite(name: str, learned: Learned) -> Learned:
    if not all(np.isfinite(table).all() for table in learned.tables.values()):
        raise TrainingError(f"{name} diverged: its tables are not finite. Lower its learning_rate.")
    return learned
