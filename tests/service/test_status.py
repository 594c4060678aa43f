import re
from datetime import UTC, datetime
from pathlib import Path

import redis
import yaml

from sagerec_index.query.recommender import Recommender
from sagerec_index.store.ledger import RunRecord
from tests import stores
from tests.servers import wait_until
from tests.service.processes import ids, metric


def test_a_service_without_a_model_waits_for_one(tmp_path, start):
    store = stores.at(tmp_path / "not yet")
    client = start(store)
    assert client.get("/healthz").status_code == client.get("/versions").status_code == 200
    for path in ("/readyz", "/similar/1", "/items", "/genres", "/model", "/map"):
        assert client.get(path).status_code == 503
    assert "sagerec train" in client.post("/recommend", json={}).json()["detail"]
    assert metric(client, "sagerec_workers_ready") == 0
    stores.publish(store)
    wait_until(lambda: client.get("/readyz").status_code == 200)
    assert len(ids(client.get("/similar/1"))) == 10
    assert metric(client, "sagerec_workers_ready") == 1


def test_a_worker_whose_only_version_is_cut_short_refuses_and_raises_the_alarm(store, serve):
    with serve(store).client() as client:
        assert len(ids(client.get("/similar/1"))) == 10
        for file in (store.backend.versions / store.versions()[0].name).rglob("*.npy"):
            file.write_bytes(b"")
        wait_until(lambda: metric(client, "sagerec_store_problem") == 1)
        for path in ("/similar/1", "/similar/2", "/items", "/readyz"):
            assert client.get(path).status_code == 503
        assert metric(client, "sagerec_workers_ready") == 0


def test_answers_that_may_have_come_from_a_damaged_file_leave_redis(store, start, redis_server):
    client, shared = start(store, redis_url=redis_server.url), redis.from_url(redis_server.url)
    client.get("/similar/1")
    wait_until(shared.dbsize)
    with stores.file_of(store, store.open().manifest).open("r+b") as stream:
        stream.write(b"\xff" * 1000)
    wait_until(lambda: not shared.dbsize())


def test_a_damaged_version_is_reported_and_the_old_one_serves_on(store, start):
    first, second = store.versions()[0].name, stores.publish(store).version
    max((store.backend.versions / second).iterdir(), key=lambda file: file.stat().st_size).write_bytes(b"")
    client = start(store)
    assert client.get("/similar/1").json()["version"] == first
    assert metric(client, "sagerec_store_problem") == metric(client, "sagerec_model_info", version=first) == 1


def test_the_model_and_the_versions_are_described(client, shared_store):
    manifest = shared_store.open().manifest
    assert client.get("/model").json() == manifest.model_dump(mode="json", exclude={"files", "format"})
    (record,) = client.get("/versions").json()["versions"]
    assert (record["name"], record["status"], record["gate"]["result"]) == (
        manifest.version,
        "live",
        "passed",
    )


def test_titles_are_searched_as_they_are_typed(client):
    assert ids(client.get("/items?q=fil+117")) == ["117"]
    assert set(ids(client.get("/items?k=2"))) < {str(n) for n in range(12)}


def test_the_explorer_comes_with_a_strict_policy(client):
    for path in ("/", "/?item=1", "/explorer/index.html"):
        response = client.get(path)
        assert response.headers["Content-Type"].startswith("text/html")
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'self'" in policy
        assert "unsafe" not in policy
    assert client.get("/explorer/").status_code == client.get("/explorer/%2e%2e/app.py").status_code == 404


def test_the_docs_need_no_other_site(client):
    page = client.get("/docs").text
    assert "://" not in page
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert any(file.endswith(".js") for file in files)
    assert {client.get(file).status_code for file in files} == {200}


def test_two_apps_in_one_process_count_apart(shared_store, start):
    one, other = start(shared_store), start(shared_store)
    for path in ("/similar/1", "/similar/1", "/similar/1", "/similar/x", "/genres", "/x/y", "/healthz"):
        one.get(path)
    other.get("/similar/1")
    assert metric(other, "sagerec_requests_total") == 1
    assert metric(one, "sagerec_requests_total") == metric(one, "sagerec_request_duration_seconds_count") == 6
    assert metric(one, "sagerec_request_duration_seconds_bucket", endpoint="similar", le="+Inf") == 4
    assert metric(one, "sagerec_request_duration_seconds_sum", endpoint="genres") > 0
    assert metric(one, "sagerec_requests_total", endpoint="similar", status="404") == 1
    assert metric(one, "sagerec_requests_total", endpoint="other", status="404") == 1
    assert [metric(one, "sagerec_answers_total", cache=tier) for tier in ("memory", "miss")] == [2, 1]


def test_a_bug_is_a_counted_500_that_shows_nothing(shared_store, start, monkeypatch, caplog):
    client = start(shared_store)
    monkeypatch.setattr(Recommender, "reply", lambda *_: 1 / 0)
    response = client.get("/similar/1")
    assert response.status_code == 500
    assert "ZeroDivisionError" in caplog.text
    assert "Zero" not in response.text
    assert metric(client, "sagerec_requests_total", status="500") == 1


def test_every_metric_that_an_alert_or_the_docs_name_exists(store, start, redis_server):
    store.record_run(RunRecord(outcome="rejected", finished=datetime.now(UTC), seconds=3))
    client, root = start(store, redis_url=redis_server.url), Path(__file__).parents[2]
    assert metric(client, "sagerec_last_training_outcome", outcome="rejected") == 1
    assert metric(client, "sagerec_last_training_outcome") == 1
    assert 0 < metric(client, "sagerec_model_age_seconds") < 3600
    (group,) = yaml.safe_load((root / "deploy/alerts.yml").read_text())["groups"]
    text = " ".join(rule["expr"] for rule in group["rules"]) + (root / "docs/api.md").read_text()
    named, served = (set(re.findall(r"\bsagerec_\w+", t)) for t in (text, client.get("/metrics").text))
    assert len(named) > 10
    assert named <= served
