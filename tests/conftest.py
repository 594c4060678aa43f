import os
import tempfile
from pathlib import Path
from secrets import token_hex

import pytest

from tests import servers


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skip((yield))


def _without_skip(report):
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"REQUIRE_ALL_TESTS is set. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    """The developer's settings must not point a test at a real store or cloud."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SAGEREC_", "AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture
def redis_server(tmp_path_factory):
    with servers.Redis(tmp_path_factory.mktemp("redis")).running() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    """Shared, so a test that kills it starts it again."""
    with tempfile.TemporaryDirectory() as folder, servers.Postgres(Path(folder)).running() as server:
        yield server


@pytest.fixture
def database_url(postgres_server):
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """This process and its children find it through the environment."""
    server = servers.S3(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        with server.running():
            yield server


@pytest.fixture
def s3_url(s3_server):
    return f"s3://models/{token_hex(4)}"


@pytest.fixture
def store(tmp_path):
    """A store with one planted version."""
    from tests import stores

    store = stores.at(tmp_path / "store")
    stores.publish(store)
    return store
