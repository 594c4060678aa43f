import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests import stores
from tests.service.processes import ADMIN, Service

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    store = stores.at(tmp_path_factory.mktemp("store"))
    stores.publish(store)
    with Service(store.settings.store, tmp_path_factory.mktemp("service")).running() as service:
        phases = {"coverage": {"enabled": False}}
        config = schemathesis.Config.from_dict({"phases": phases, "generation": {"mode": "all"}})
        yield schemathesis.openapi.from_url(f"{service.url}/openapi.json", config=config)


schema = schemathesis.pytest.from_fixture("described")


@schema.parametrize()
@settings(
    max_examples=15, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
def test_no_request_breaks_the_service_or_its_schema(case):
    case.call_and_validate(headers=ADMIN, checks=CHECKS, allow_redirects=False)


def test_the_queries_are_typed_and_have_examples_that_work(client):
    paths = client.get("/openapi.json").json()["paths"]
    similar = paths["/similar/{movie_id}"]["get"]
    assert {"movie_id", "k", "genre", "likeness"} < {parameter["name"] for parameter in similar["parameters"]}
    assert similar["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/Answer")
    for path in ("/context-query", "/recommend", "/batch"):
        for example in paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values():
            body = example["value"] | ({"movie_id": "1"} if path == "/context-query" else {})
            assert client.post(path, json=body, headers=ADMIN).status_code == 200
