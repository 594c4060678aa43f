"""What a version says about itself, in `manifest.json`."""

from datetime import datetime
from typing import Any, Literal

from sagerec_index.schema.base import Strict

FORMAT = 1

Task = Literal["items", "users", "histories"]


class Figure(Strict):
    """A measurement with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Evaluation(Strict):
    """One model's figures on interactions that it never saw."""

    split: str
    """What was held out, in words."""
    people: int
    """How many people the figures rest on."""
    k: int
    methods: dict[str, dict[str, Figure]]
    """Figures by method, then by name. The model comes first, and its baselines follow."""
    lift: Figure
    """The model's hit rate over popularity's."""


class CurvePoint(Strict):
    step: int
    loss: float
    validation: float | None = None


class Model(Strict):
    """One trained model. Its task names its files."""

    name: str
    """As `train` spells it."""
    curve: list[CurvePoint] = []
    index: dict[str, Any] = {}
    """The FAISS index's kind, settings and measured recall."""
    evaluation: Evaluation | None = None
    """Missing where the data was too small to spare a holdout."""


class DataSummary(Strict):
    fingerprint: str
    """Equal for equal data, whatever the files' form or row order."""
    users: int
    items: int
    active_items: int
    """Items with at least one interaction."""
    interactions: int
    counts: dict[str, int] = {}
    """Further sizes that the gate watches, by what they count, such as "items with a title"."""


class FileSum(Strict):
    size: int
    xxh3: str


class Contents(Strict):
    """What training knows of a version."""

    data: DataSummary
    settings: dict[str, Any]
    """The settings that shape the models. Holds no key, URL or path."""
    models: dict[Task, Model]
    seconds: float = 0


class Manifest(Contents):
    """`Contents`, with what the store adds when it seals the folder."""

    format: int
    version: str
    created: datetime
    files: dict[str, FileSum]
