import pytest

from tests import planted


def planted_version(folder, **options):
    links = {"1": {"2": 30.0, "6": 0.5}}
    tags = {"1": ["ghosts", "slow"], "5": ["slow", "ghosts", "rain"], "9": ["rain"]}
    data = planted.dataset(planted.catalogue(400), planted.interactions(400), tags)
    return planted.draft(folder, data, links=links, **options).open().version


@pytest.fixture(scope="package")
def version(tmp_path_factory):
    return planted_version(tmp_path_factory.mktemp("version"))


@pytest.fixture(scope="package", params=["one model", "ranker"])
def any_version(request, version, tmp_path_factory):
    weights = {"multisage.logit": 0.5, "ease.all": 1, "pairs.last": 1, "trend.blend": 1}
    rankers = dict.fromkeys(["similar", "cold", "recommend"], weights)
    return (
        planted_version(tmp_path_factory.mktemp("ranked"), rankers=rankers)
        if request.param == "ranker"
        else version
    )
