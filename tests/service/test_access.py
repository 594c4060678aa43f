import re
from itertools import product

import pytest
from pydantic import ValidationError
from starlette.testclient import TestClient

from sagerec_service.access import Access, Keys
from sagerec_service.app import create_app
from sagerec_service.problems import Refusal
from sagerec_service.routing import Router
from sagerec_service.settings import ServiceSettings
from tests.service.processes import ADMIN, ADMIN_KEY, API_KEY, EVENTS, EVENTS_KEY, READER

# Whoever adds a route adds it here.
ROUTES = {
    Access.PUBLIC: [
        *("GET /", "GET /explorer/{file:path}", "GET /docs", "GET /docs/{file:path}", "GET /openapi.json"),
        *("GET /healthz", "GET /readyz"),
    ],
    Access.READER: [
        *("GET /similar/{item_id:id}", "POST /similar", "GET /trending"),
        *("POST /context-query", "POST /recommend", "POST /batch"),
        *("GET /items", "GET /items/{id:id}", "GET /attributes", "GET /genres", "GET /map", "POST /map"),
        *("GET /status", "GET /experiments", "GET /model", "GET /versions", "GET /metrics"),
    ],
    Access.EVENTS: ["POST /events"],
    Access.ADMIN: [
        "PATCH /items",
        "PUT /items/{id:id}",
        "DELETE /items/{id:id}",
        "GET /edits",
        "DELETE /edits/{id:id}",
        "POST /users/{user_id:id}/merge",
        "DELETE /users/{user_id:id}",
    ],
}
READS = [
    "/similar/1",
    "/trending",
    "/items",
    "/items/1",
    "/genres",
    "/map",
    "/model",
    "/versions",
    "/metrics",
]
POSTS = {"/context-query": {"movie_id": 1, "genre_mask": []}, "/recommend": {}, "/batch": {"queries": []}}
EDITS = [("PUT", "/items/1"), ("DELETE", "/items/1"), ("GET", "/edits"), ("DELETE", "/edits/1")]
BY_USER = {"/recommend": {"user_id": "u1"}, "/batch": {"queries": [{}, {"user_id": "u1"}]}}
WRONG = [
    {},
    *({"Authorization": v} for v in ("Bearer", "Bearer ", API_KEY, f"Bearer {API_KEY}x", b"Bearer \xff")),
]


def query_statuses(client, headers):
    responses = [client.get(path, headers=headers) for path in READS]
    responses += [client.post(path, json=body, headers=headers) for path, body in POSTS.items()]
    return {response.status_code for response in responses}


def edit_statuses(client, headers):
    return {client.request(*line, json={}, headers=headers).status_code for line in EDITS}


def user_statuses(client, headers):
    """Asks thrice, so that the answer comes to lie in every cache that would take it."""
    return {client.post(p, json=b, headers=headers).status_code for p, b in [*BY_USER.items()] * 3}


def test_these_are_all_the_routes_and_who_may_call_them(client):
    declared = {f"{route.method} {route.path}": route.access for route in client.app.table.routes}
    assert declared == {line: access for access, lines in ROUTES.items() for line in lines}


@pytest.mark.parametrize("prefix", ["", "/rec"])
def test_each_key_opens_its_own_routes_only_wherever_the_app_is_mounted(store, prefix):
    settings = ServiceSettings(api_key=API_KEY, events_key=EVENTS_KEY, admin_key=ADMIN_KEY)
    keys = {Access.PUBLIC: {}, Access.READER: READER, Access.EVENTS: EVENTS, Access.ADMIN: ADMIN}
    with TestClient(create_app(store.settings, settings), root_path=prefix) as client:
        assert client.get(f"{prefix}/similar/1", headers=READER).status_code == 200
        for route, (held, headers) in product(client.app.table.routes, keys.items()):
            path = prefix + re.sub("{.*?}", "7", route.path)
            status = client.request(route.method, path, json={}, headers=headers).status_code
            if route.access is Access.PUBLIC or held in (route.access, Access.ADMIN):
                assert status not in (401, 403, 500), path
            else:
                assert status == (403 if headers else 401), path


def test_a_route_that_declares_nothing_is_refused(shared_store, start):
    with pytest.raises(TypeError, match="who may call it"):
        Router("New").get("/new", None)(lambda: {})
    client = start(shared_store)
    client.app._api.get("/new")(lambda: {})
    assert client.get("/new").status_code == client.get("/new", headers=ADMIN).status_code == 404


def test_only_public_data_takes_events_without_a_key():
    assert Keys(ServiceSettings(), public_data=True).allow(Access.EVENTS, b"")
    assert not Keys(ServiceSettings(events_key=EVENTS_KEY), public_data=True).allow(Access.EVENTS, b"")
    with pytest.raises(Refusal, match="SAGEREC_EVENTS_KEY"):
        Keys(ServiceSettings(), public_data=False).admit(Access.EVENTS, b"")


def test_the_events_key_shows_no_person(shared_store, start):
    assert user_statuses(start(shared_store, events_key=EVENTS_KEY), EVENTS) == {403}


def test_with_an_api_key_even_cached_answers_need_it(shared_store, start):
    client = start(shared_store, api_key=API_KEY)
    for headers in (READER, ADMIN, {"Authorization": f"bearer {API_KEY}"}):
        assert query_statuses(client, headers) == user_statuses(client, headers) == {200}
    for headers in WRONG:
        assert query_statuses(client, headers) == user_statuses(client, headers) == {401}
    assert client.get("/similar/1").headers["WWW-Authenticate"] == "Bearer"
    for path in ("/healthz", "/readyz", "/", "/explorer/index.html", "/docs", "/openapi.json"):
        assert client.get(path).status_code == 200


def test_edits_need_the_admin_key(store, start):
    client = start(store, api_key=API_KEY)
    assert edit_statuses(client, READER) == {403}
    for headers in WRONG:
        assert edit_statuses(client, headers) == {401}
    assert store.edits.list() == []
    assert edit_statuses(client, ADMIN) == {200, 204}


@pytest.mark.parametrize("unset", [None, "", " \n"])
def test_without_keys_queries_are_open_but_not_edits_or_people(shared_store, start, unset):
    client = start(shared_store, admin_key=unset, api_key=unset)
    for headers in (*WRONG, ADMIN):
        assert edit_statuses(client, headers) == user_statuses(client, headers) == {403}
    assert query_statuses(client, {}) == {200}


def test_an_answer_about_a_person_is_not_served_from_the_cache_to_a_stranger(client):
    assert user_statuses(client, ADMIN) == {200}
    assert user_statuses(client, {}) == {403}


def test_public_data_opens_people_but_not_edits(shared_store, start):
    client = start(shared_store, public_data=True)
    assert user_statuses(client, {}) == {200}
    assert edit_statuses(client, {}) == {401}


def test_settings_never_show_a_secret():
    assert "hunter2" not in repr(ServiceSettings(api_key="hunter2", redis_url="redis://:hunter2@127.0.0.1"))
    with pytest.raises(ValidationError, match="redis://") as refusal:
        ServiceSettings(redis_url=":hunter2@127.0.0.1")
    assert "hunter2" not in str(refusal.value)
