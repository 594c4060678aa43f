import subprocess
import sys

from tests.service.processes import ADMIN, metric

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_breaks_neither_the_service_nor_its_schema(store, serve, tmp_path):
    service = serve(store)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    options = [f"--checks={CHECKS}", "--phases=examples,fuzzing", "--max-examples=20", "--seed=1"]
    options += [f"--header=Authorization: {ADMIN['Authorization']}", "--suppress-health-check=all"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    with service.client() as client:
        assert metric(client, "sagerec_requests_total", status="200") > 30


def test_the_queries_are_typed_and_have_examples_that_work(client):
    paths = client.get("/openapi.json").json()["paths"]
    similar = paths["/similar/{item_id}"]["get"]
    assert {"item_id", "boost", "k", "genre", "likeness"} < {
        parameter["name"] for parameter in similar["parameters"]
    }
    assert similar["responses"]["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/Answer")
    for path in ("/similar", "/context-query", "/recommend", "/batch"):
        for example in paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values():
            body = example["value"]
            assert client.post(path, json=body, headers=ADMIN).status_code == 200
