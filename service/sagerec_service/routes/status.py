"""Reports on the service, its model and its store."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from sagerec_index.schema.manifest import Contents
from sagerec_index.store.ledger import Record, Run
from sagerec_service.problems import documented
from sagerec_service.routes.common import Current, LiveState

probes = APIRouter(tags=["Status"])
router = APIRouter(tags=["Status"], responses=documented(401))


class Alive(BaseModel):
    status: Literal["alive"] = "alive"


class Ready(BaseModel):
    status: Literal["ready"] = "ready"
    version: str


class LiveModel(Contents):
    version: str
    created: datetime


class Versions(BaseModel):
    versions: list[Record]
    last_run: Run | None


@probes.get("/healthz")
async def healthz() -> Alive:
    """The process answers."""
    return Alive()


@probes.get("/readyz", responses=documented(503))
async def readyz(recommender: Current) -> Ready:
    """There is a model to answer from. An outage of Redis or of the store doesn't change that."""
    return Ready(version=recommender.manifest.version)


@router.get("/model", responses=documented(503))
async def model(recommender: Current) -> LiveModel:
    """The version being served: its data, settings, training curves, indexes and evaluation."""
    return LiveModel(**{name: getattr(recommender.manifest, name) for name in LiveModel.model_fields})


@router.get("/versions")
async def versions(live: LiveState) -> Versions:
    """The store's versions and rejected runs, newest first, with the gate's verdicts."""
    ledger = live.follower.ledger
    return Versions(versions=ledger.records[::-1], last_run=ledger.last_run)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> PlainTextResponse:
    """Prometheus metrics of all workers together."""
    return PlainTextResponse(generate_latest(request.app.state.report), media_type=CONTENT_TYPE_PLAIN_0_0_4)
