"""Declares routes, each with who may call it, and finds the route of a request.

An ordinary route's handler is a FastAPI handler. A fast route's handler takes a `FastRequest` and returns
JSON as bytes, because FastAPI's own work on a request costs as much as ten cached answers.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from inspect import Parameter, Signature
from re import Pattern
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeVar, get_type_hints

from fastapi import Body, Depends, FastAPI, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.routing import compile_path

from sagerec_service.access import Access
from sagerec_service.problems import Refusal, documented, invalid

if TYPE_CHECKING:
    from sagerec_service.state import AppState

Model = TypeVar("Model", bound=BaseModel)
Handler = TypeVar("Handler", bound=Callable[..., Any])
FastHandler = Callable[["FastRequest"], bytes | Awaitable[bytes]]

# This only tells OpenAPI of the keys. The gateway checks them.
_BEARER = Depends(HTTPBearer(auto_error=False, description="The API key, the events key or the admin key."))


class _IdConvertor(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes, and even line breaks


register_url_convertor("id", _IdConvertor())


@dataclass(slots=True)
class FastRequest:
    state: "AppState"
    path: str
    path_params: dict[str, str]
    query_string: bytes
    body: bytes
    may_name_users: bool
    response_headers: list[tuple[bytes, bytes]]
    """The handler may add to these."""
    is_abandoned: bool = False
    """Becomes true when the client hangs up."""

    def parse_body(self, model: type[Model]) -> Model:
        if self.query_string:
            fault = {"loc": ["query"], "msg": "Give the options in the JSON body", "type": "value_error"}
            raise Refusal(422, [fault])
        try:
            return model.model_validate_json(self.body)
        except ValidationError as error:
            raise invalid(error, model) from None


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    access: Access
    handler: Callable[..., Any]
    is_fast: bool
    label: str
    """The `endpoint` of its metrics. If it is empty, its requests aren't counted."""
    pattern: Pattern[str]


class _Declaration(Protocol):
    def __call__(
        self, path: str, access: Access, errors: Iterable[int] = (), counted: bool = True, **options: Any
    ) -> Callable[[Handler], Handler]: ...


class Router:
    """The routes of one topic."""

    def __init__(self, tag: str) -> None:
        self._tag = tag
        self._declared: list[tuple[Route, Callable[..., Any], dict[str, Any]]] = []
        self.get: _Declaration = partial(self.route, "GET")
        self.post: _Declaration = partial(self.route, "POST")
        self.put: _Declaration = partial(self.route, "PUT")
        self.patch: _Declaration = partial(self.route, "PATCH")
        self.delete: _Declaration = partial(self.route, "DELETE")

    def route(
        self,
        method: str,
        path: str,
        access: Access,
        errors: Iterable[int] = (),
        counted: bool = True,
        **options: Any,
    ) -> Callable[[Handler], Handler]:
        """Declares an ordinary route. `errors` are statuses for OpenAPI, and `options` go to FastAPI."""

        def declare(handler: Handler) -> Handler:
            route = _route(method, path, access, handler, is_fast=False, counted=counted)
            self._add(route, handler, errors, options)
            return handler

        return declare

    def fast(
        self,
        method: str,
        path: str,
        access: Access,
        takes: dict[str, Any],
        errors: Iterable[int] = (),
        **options: Any,
    ) -> Callable[[FastHandler], FastHandler]:
        """Declares a fast route. `takes` tells OpenAPI what the handler reads, as FastAPI's annotations.

        The handler runs in the event loop, so whatever may take long belongs in an awaitable that it returns.
        A future costs less than a coroutine, which needs a task.
        """

        def declare(handler: FastHandler) -> FastHandler:
            route = _route(method, path, access, handler, is_fast=True, counted=True)
            self._add(route, _Description(handler, takes), errors, options)
            return handler

        return declare

    def add_to(self, api: FastAPI) -> list[Route]:
        for route, endpoint, options in self._declared:
            api.add_api_route(route.path, endpoint, methods=[route.method], tags=[self._tag], **options)
        return [route for route, _, _ in self._declared]

    def _add(
        self, route: Route, endpoint: Callable[..., Any], errors: Iterable[int], options: dict[str, Any]
    ) -> None:
        if route.access is not Access.PUBLIC:
            errors, options = (401, 403, *errors), {"dependencies": [_BEARER], **options}
        responses = documented(*errors) | options.get("responses", {})
        self._declared.append((route, endpoint, options | {"responses": responses}))


class _Description:
    """What FastAPI reads in place of a fast handler, to write its part of the OpenAPI document."""

    def __init__(self, handler: FastHandler, takes: dict[str, Any]) -> None:
        self.__name__, self.__doc__ = handler.__name__, handler.__doc__
        self.__signature__ = Signature(
            [Parameter(name, Parameter.KEYWORD_ONLY, annotation=kind) for name, kind in takes.items()]
        )

    def __call__(self, **_: object) -> None:
        raise TypeError("only the gateway can run a fast route")


class RouteTable:
    """A request that matches none of these routes reaches no handler, whatever else FastAPI knows."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.routes = list(routes)
        self.labels = list(dict.fromkeys(route.label for route in self.routes if route.label))
        self._by_first_segment: dict[str, list[Route]] = {}
        for route in self.routes:
            self._by_first_segment.setdefault(_first_segment(route.path), []).append(route)

    def find(self, method: str, path: str) -> tuple[Route, dict[str, str]]:
        """The first route that matches, as in FastAPI, and the parameters in the path."""
        allowed = []
        for route in self._by_first_segment.get(_first_segment(path), ()):
            if match := route.pattern.match(path):
                if route.method == method or (route.method, method) == ("GET", "HEAD"):
                    return route, match.groupdict()
                allowed.append(route.method)
        if allowed:
            raise Refusal(405, "Method Not Allowed", [(b"allow", ", ".join(allowed).encode())])
        raise Refusal(404, "Not Found")


def json_body(model: type[BaseModel], **examples: dict[str, Any]) -> Any:
    """The annotation of a body with named examples."""
    return Annotated[model, Body(openapi_examples={name: {"value": body} for name, body in examples.items()})]


def query_string(model: type[BaseModel]) -> Any:
    """The annotation of a model whose fields are query parameters."""
    return Annotated[model, Query()]


def models_of(handler: Callable[..., Any]) -> list[Any]:
    """The types of an ordinary handler's parameters."""
    return [kind for name, kind in get_type_hints(handler).items() if name != "return"]


def _route(
    method: str, path: str, access: Access, handler: Callable[..., Any], is_fast: bool, counted: bool
) -> Route:
    if not isinstance(access, Access):
        raise TypeError(f"{method} {path} must declare who may call it")
    label = _first_segment(path) if counted and access is not Access.PUBLIC else ""
    return Route(method, path, access, handler, is_fast, label, compile_path(path)[0])


def _first_segment(path: str) -> str:
    return path[1:].partition("/")[0]
