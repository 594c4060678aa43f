"""Reports on the experiments."""

from pydantic import BaseModel

from sagerec_index.schema.experiments import ExperimentReport
from sagerec_service.access import Access
from sagerec_service.routes.common import State
from sagerec_service.routing import Router

router = Router("Experiments")


class ExperimentReports(BaseModel):
    experiments: list[ExperimentReport]


@router.get("/experiments", Access.READER, errors=(503,))
def experiments(state: State) -> ExperimentReports:
    """The report on each experiment, newest first."""
    return ExperimentReports(experiments=state.experiments.reports())
