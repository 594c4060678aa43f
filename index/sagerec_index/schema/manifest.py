"""What a version says about itself, in `manifest.json`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import model_validator

from sagerec_index.schema.base import Stored

FORMAT = 2

Task = Literal["items", "users", "histories"]
"""What a graph model answers: an item, a known user, or a history."""

TREND_MODEL, POPULARITY_MODEL, REPEATS_MODEL, ORDERS_MODEL = "popular", "popularity", "repeats", "orders"
RANKER = "ranker"


class Figure(Stored):
    """A measurement with its 95% confidence interval."""

    value: float
    low: float
    high: float


class Evaluation(Stored):
    """Figures for one kind of query, on interactions that no model saw."""

    split: str
    """What was held out, in words."""
    people: int
    """How many people the figures rest on."""
    k: int
    methods: dict[str, dict[str, Figure]]
    """Figures by method, then by name. What is served comes first, and its baselines follow."""
    lift: Figure
    """The first method's hit rate over popularity's."""
    verdicts: dict[str, Literal["wins", "ties", "loses"]] = {}
    """How the first method does against each baseline. Only a clear difference wins or loses."""
    signals: dict[str, float] = {}
    """The share of its figure that the ranker loses without each group of signals, largest first."""
    gated: bool = True
    """Whether the holdout is the same from run to run, so that the gate can compare the figures."""


class CurvePoint(Stored):
    step: int
    loss: float
    validation: float | None = None


class Model(Stored):
    """One trained model. Its files are in the folder `models/NAME`."""

    name: str
    scorer: str | None = None
    """The kind of scorer that serves it. The ranker has none."""
    task: Task | None = None
    curve: list[CurvePoint] = []
    index: dict[str, Any] = {}
    """The FAISS index's kind, settings and measured recall."""
    facts: dict[str, Any] = {}
    """What else training settled on."""


class DataSummary(Stored):
    fingerprint: str
    """Equal for equal data, whatever the files' form or row order."""
    files_fingerprint: str = ""
    """The same of the files alone, without the store's events. Empty where there were none."""
    users: int
    items: int
    active_items: int
    """Items with at least one interaction."""
    interactions: int
    counts: dict[str, int] = {}
    """Further sizes that the gate watches, by what they count, such as "items with a title"."""


class FileSum(Stored):
    size: int
    xxh3: str


class TrainingSummary(Stored):
    """What a version and its record in the ledger have in common."""

    data: DataSummary
    settings: dict[str, Any]
    """The settings that shape the models. Holds no key, URL or path."""
    models: dict[str, Model]
    evaluations: dict[str, Evaluation] = {}
    """By the kind of query. Empty where the data was too small to spare a holdout."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Format 1 had one model for each task, which held its own figures."""
        models = fields.get("models") if isinstance(fields, dict) else None
        if not isinstance(models, dict) or "items" not in models:
            return fields
        scorers = {"items": "item vectors", "users": "user vectors", "histories": "sequence"}
        named = {m["name"]: m | {"task": task, "scorer": scorers[task]} for task, m in models.items()}
        named[TREND_MODEL] = {"name": TREND_MODEL, "scorer": "trend"}
        named[REPEATS_MODEL] = {"name": REPEATS_MODEL, "scorer": "repeats"}
        evaluations = {task: model["evaluation"] for task, model in models.items() if model["evaluation"]}
        return fields | {"models": named, "evaluations": evaluations}


class Contents(TrainingSummary):
    """What training knows of a version."""

    seconds: float = 0
    device: str = "cpu"
    """What the graph models were trained on."""
    log_position: int = 0
    """The version includes the live events up to this position of the log."""


class Manifest(Contents):
    """`Contents`, with what the store adds when it seals the folder."""

    format: int
    version: str
    created: datetime
    files: dict[str, FileSum]
    """By their path in the version's folder."""
