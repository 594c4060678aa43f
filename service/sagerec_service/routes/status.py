"""Reports on the service, its model and its store."""

from datetime import datetime
from typing import Literal

from fastapi import Request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from sagerec_index.schema.manifest import Contents
from sagerec_index.store.ledger import RunRecord, VersionRecord
from sagerec_service.access import Access
from sagerec_service.metrics.collector import MetricsCollector
from sagerec_service.routes.common import CurrentRecommender, State
from sagerec_service.routing import Router

router = Router("Status")


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    version: str


class LiveModel(Contents):
    version: str
    created: datetime


class Versions(BaseModel):
    versions: list[VersionRecord]
    last_run: RunRecord | None


class Status(BaseModel, use_attribute_docstrings=True):
    version: str | None
    """The version that answers, if any does."""
    live: str | None
    """The store's live version. An earlier one answers while it can't be opened."""
    problem: str | None
    """What is wrong with the store. Only a caller with a key is told the details, which may name paths."""
    last_run: RunRecord | None
    demo: bool
    """Whether this is `sagerec demo`, whose data is public."""


@router.get("/healthz", Access.PUBLIC)
async def healthz() -> Alive:
    """The process answers."""
    return Alive()


@router.get("/readyz", Access.PUBLIC, errors=(503,))
async def readyz(recommender: CurrentRecommender) -> Ready:
    """There is a model to answer from. An outage of Redis or of the store doesn't change that."""
    return Ready(version=recommender.manifest.version)


@router.get("/status", Access.READER, counted=False)
async def status(request: Request, state: State) -> Status:
    """Which version answers, and what is wrong, if anything. It answers with no model too."""
    recommender, ledger, problem = state.watcher.current, state.watcher.ledger, state.watcher.problem
    version, live = (
        recommender.manifest.version if recommender else None,
        ledger.live.name if ledger.live else None,
    )
    has_key = state.keys.admit(Access.READER, request.headers.get("authorization", "").encode("latin-1"))
    if problem and not has_key:
        damaged = f"the live version {live} is damaged, or can't be read"
        cause = damaged if version != live else "the store or its database can't be read"
        problem = f"{cause}; the service's log has the details"
    demo = state.keys.public_data
    return Status(version=version, live=live, problem=problem, last_run=ledger.last_run, demo=demo)


@router.get("/model", Access.READER, errors=(503,))
async def model(recommender: CurrentRecommender) -> LiveModel:
    """The version being served: its data, settings, training curves, indexes and evaluation."""
    return LiveModel(**{name: getattr(recommender.manifest, name) for name in LiveModel.model_fields})


@router.get("/versions", Access.READER)
async def versions(state: State) -> Versions:
    """The store's versions and rejected runs, newest first, with the gate's verdicts."""
    ledger = state.watcher.ledger
    return Versions(versions=ledger.records[::-1], last_run=ledger.last_run)


@router.get("/metrics", Access.READER, counted=False, response_class=PlainTextResponse)
async def metrics(state: State) -> PlainTextResponse:
    """Prometheus metrics of all workers together."""
    return PlainTextResponse(generate_latest(MetricsCollector(state)), media_type=CONTENT_TYPE_PLAIN_0_0_4)
