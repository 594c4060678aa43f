import pytest

from sagerec_training.data.reading.read import read
from tests.training.data.reading.shop import ITEMS, ORDERS, as_csv


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """The fingerprint of the shop's two plain tables."""
    folder = tmp_path_factory.mktemp("clean")
    (folder / "log.csv").write_text(as_csv(ORDERS), encoding="utf-8")
    (folder / "catalogue.csv").write_text(as_csv(ITEMS), encoding="utf-8")
    return read(folder / "log.csv", folder / "catalogue.csv")[0].summary().fingerprint
