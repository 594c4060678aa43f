"""Puts the service together."""

import asyncio
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic.warnings import UnsupportedFieldAttributeWarning

from sagerec_index.schema.errors import SagerecError
from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store
from sagerec_service.access import Keys
from sagerec_service.gateway import Gateway
from sagerec_service.metrics import MetricsMemory
from sagerec_service.metrics.collector import MetricsCollector
from sagerec_service.metrics.counters import WorkerCounters
from sagerec_service.problems import Refusal, invalid, refusal_of
from sagerec_service.queries.answering import QueryService
from sagerec_service.queries.redis_cache import RedisCache
from sagerec_service.routes import catalogue, edits, events, experiments, pages, queries, status
from sagerec_service.routing import RouteTable, models_of
from sagerec_service.settings import ServiceSettings
from sagerec_service.state import AppState

_ROUTERS = (
    queries.router,
    catalogue.router,
    edits.router,
    events.router,
    experiments.router,
    status.router,
    pages.router,
)
_PATIENCE_AT_START = 10


def create_app(
    store_settings: StoreSettings,
    settings: ServiceSettings,
    public_data: bool = False,
    metrics: MetricsMemory | None = None,
    worker: int = 0,
) -> Gateway:
    """Loads nothing before its lifespan begins. Workers that share `metrics` report theirs as one."""
    api = _api()
    table = RouteTable(route for router in _ROUTERS for route in router.add_to(api))
    counters = WorkerCounters(table.labels, metrics or MetricsMemory(), worker)
    url = settings.redis_url
    redis = RedisCache(url.get_secret_value(), settings.redis_seconds, counters) if url else None
    queries = QueryService(settings.cache_megabytes * 2**20, redis, counters)
    api.state.app_state = state = AppState(
        Store(store_settings), settings, Keys(settings, public_data), queries, counters
    )
    return Gateway(api, table, state)


def _api() -> FastAPI:
    # FastAPI causes this warning and hides it, but not for models that are built on first use.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    return FastAPI(
        title="sagerec",
        summary="Similar items, context queries and recommendations for a person.",
        version=version("sagerec"),
        openapi_url=None,
        redirect_slashes=False,
        lifespan=_running,
        exception_handlers=dict.fromkeys((Refusal, SagerecError, RequestValidationError), _refuse),
    )


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(error, *models_of(request.scope["endpoint"]))
    refusal = refusal_of(error)
    response = Response(refusal.body, refusal.status, media_type="application/json")
    response.raw_headers += refusal.headers
    return response


@asynccontextmanager
async def _running(api: FastAPI) -> AsyncIterator[None]:
    state: AppState = api.state.app_state
    state.start()
    tasks = [asyncio.create_task(MetricsCollector(state).keep_gauges_current())]
    if redis := state.queries.redis:
        tasks.append(asyncio.create_task(redis.run()))
        await redis.tried.wait()
    # A new worker leaves the requests to the others until it has the model too.
    await asyncio.to_thread(state.has_read_store.wait, _PATIENCE_AT_START)
    try:
        yield
    finally:
        state.stop()
        state.queries.close()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
