import pytest

from tests import planted


@pytest.fixture(scope="package")
def version(tmp_path_factory):
    links = {"1": {"2": 30.0, "6": 0.5}}
    tags = {"1": ["ghosts", "slow"], "5": ["slow", "ghosts", "rain"], "9": ["rain"]}
    data = planted.dataset(planted.catalogue(400), planted.interactions(400), tags)
    return planted.draft(tmp_path_factory.mktemp("version"), data, links=links).open().version
