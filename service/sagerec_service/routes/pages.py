"""Serves the explorer and the API's docs, neither of which needs another site."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parents[1] / "explorer"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or a browser could mix the files of two releases
}


class _GuardedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def add_pages(app: FastAPI) -> None:
    app.add_route("/", _explorer, include_in_schema=False)
    app.mount("/explorer", _GuardedFiles(directory=_FOLDER))
    app.add_route("/docs", _docs, include_in_schema=False)
    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))


async def _explorer(_: Request) -> Response:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS)


async def _docs(_: Request) -> Response:
    return get_swagger_ui_html(
        title="sagerec API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="explorer/logo.svg",
        swagger_ui_parameters={"validatorUrl": None},  # or the page could send its address to swagger.io
    )
