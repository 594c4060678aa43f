import pytest

from tests import stores


@pytest.fixture
def remote(s3_url, database_url, tmp_path):
    return stores.at(s3_url, database_url=database_url, cache_dir=tmp_path / "cache", keep_versions=3)


@pytest.fixture(params=["folder", "s3"])
def anywhere(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "s3":
        return request.getfixturevalue("remote")
    return stores.at(tmp_path / "store", keep_versions=3)


@pytest.fixture(params=["sqlite", "postgresql"])
def editable(request, tmp_path):
    """An empty store with each kind of database."""
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    return stores.at(tmp_path / "store", database_url=url)
