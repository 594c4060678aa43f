"""Puts the service together."""

import asyncio
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.types import ASGIApp, Lifespan

from sagerec_index.schema.edits import ItemFields
from sagerec_index.schema.errors import SagerecError
from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store
from sagerec_service.access import Access
from sagerec_service.cache.shared import SharedCache
from sagerec_service.front import Front
from sagerec_service.live import Live
from sagerec_service.metrics.report import Report
from sagerec_service.metrics.tally import Tally
from sagerec_service.problems import Refusal, invalid, refusal_of
from sagerec_service.queries.answering import Answerer
from sagerec_service.routes import catalogue, edits, pages, queries, status
from sagerec_service.settings import ServiceSettings

_PATIENCE_AT_START = 10


def create_app(
    store_settings: StoreSettings,
    settings: ServiceSettings,
    public_data: bool = False,
    tallies: Path | None = None,
) -> ASGIApp:
    """Loads nothing before its lifespan begins. Workers that share `tallies` report their metrics as one."""
    live = Live(Store(store_settings), settings.cache_megabytes * 2**20)
    url = settings.redis_url
    shared = SharedCache(url.get_secret_value(), settings.redis_seconds) if url else None
    answerer, tally = Answerer(live, shared), Tally(tallies)
    report = Report(tally, live, shared)
    api = _api(partial(_running, live, shared, answerer, report))
    api.state.live, api.state.report = live, report
    return Front(api, Access(settings, public_data), answerer, tally)


def _api(lifespan: Lifespan[FastAPI]) -> FastAPI:
    # FastAPI causes this warning and hides it, but not for models that are built on first use.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    api = FastAPI(
        title="sagerec",
        summary="Similar items, context queries and recommendations for a person.",
        version=version("sagerec"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys((Refusal, SagerecError, RequestValidationError), _refuse),
    )
    # This only tells OpenAPI of the keys. `Front` checks them.
    key = Depends(HTTPBearer(auto_error=False, description="The API key, or for edits the admin key."))
    for router in (queries.router, catalogue.router, edits.router, status.router):
        api.include_router(router, dependencies=[key])
    api.include_router(status.probes)
    pages.add_pages(api)
    return api


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        model = ItemFields if request.method == "PUT" else catalogue.Search
        error = invalid(error.errors(), model.model_fields)
    refusal = refusal_of(error)
    return Response(refusal.body, refusal.status, media_type="application/json")


@asynccontextmanager
async def _running(
    live: Live, shared: SharedCache | None, answerer: Answerer, report: Report, _: FastAPI
) -> AsyncIterator[None]:
    live.start()
    tasks = [asyncio.create_task(report.keep_noting())]
    if shared:
        tasks.append(asyncio.create_task(shared.run()))
        await shared.tried.wait()
    # A new worker leaves the requests to the others until it has the model too.
    await asyncio.to_thread(live.has_looked.wait, _PATIENCE_AT_START)
    try:
        yield
    finally:
        live.stop()
        answerer.close()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
