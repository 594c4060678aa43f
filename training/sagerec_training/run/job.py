"""What passes between a run and the process that does its training."""

from dataclasses import dataclass
from pathlib import Path

from sagerec_index.schema.manifest import Task
from sagerec_index.version.item_table import ItemTable
from sagerec_training.data.histories import Histories
from sagerec_training.evaluation.split import Split
from sagerec_training.models.content import Content
from sagerec_training.models.interface import Learned
from sagerec_training.settings import TrainSettings


@dataclass(frozen=True)
class Job:
    catalogue: Path
    items: ItemTable
    histories: Histories
    item_split: Split | None
    people_split: Split | None
    settings: TrainSettings
    progress: bool


@dataclass(frozen=True)
class Result:
    """A job gives two: the trial's models, which have not seen what was held out, then the final ones."""

    content: Content
    models: dict[Task, Learned]
