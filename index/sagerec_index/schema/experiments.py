"""An experiment, its counts, and the report on it."""

from datetime import datetime
from typing import Any, Literal

from sagerec_index.schema.base import Stored
from sagerec_index.schema.events import EventRules

ArmName = Literal["a", "b"]
Verdict = Literal["a", "b", "undecided"]


class Experiment(Stored):
    name: str
    status: Literal["running", "stopped"] = "running"
    started: datetime
    stopped: datetime | None = None
    promoted: bool = False
    """Whether arm b became the service when the experiment stopped."""
    share: float
    """Of the people, those in arm b."""
    goal: str | None = None
    """The event type that counts as a conversion. With none, any liked event does."""
    version: str | None = None
    """The version that answers in arm b. With none, the live one does."""
    options: dict[str, Any] = {}
    """Arm b's defaults for query options."""


class ArmCounts(Stored):
    people: int = 0
    converted: int = 0

    @property
    def rate(self) -> float:
        return self.converted / max(self.people, 1)


class Outcomes(Stored):
    a: ArmCounts
    b: ArmCounts
    event_types: list[str] = []
    """Some of those that arrived, which may show why a goal is never met."""


class ExperimentRecord(Experiment):
    """An experiment as the database keeps it."""

    rules: EventRules
    """Those of the version that was live at the start. They say which events are liked."""
    log_position: int
    """The event log's at the start."""
    enrolled_before: int
    """How many people earlier experiments had enrolled."""
    max_people: int
    is_full: bool = False
    sets_defaults: bool = False
    """Whether its options are still defaults of the service, after a promotion."""
    outcomes: Outcomes | None = None
    """The final counts, once it has stopped."""


class ExperimentReport(Experiment):
    arms: dict[ArmName, ArmCounts]
    difference: float | None
    """Arm b's conversion rate minus arm a's."""
    interval: tuple[float, float] | None
    """Holds the true difference with 95% confidence, however often one looks. Null with too few people."""
    verdict: Verdict
    summary: str
    """The verdict in plain words."""
    warnings: list[str]
