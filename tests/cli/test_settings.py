import json
import re
from pathlib import Path

import pytest

from sagerec.settings import Given, Settings, SettingsError, fields
from sagerec_index.store.settings import StoreSettings
from sagerec_service.settings import ServiceSettings
from sagerec_training.settings import TrainSettings

MANUAL = Path(__file__).parents[2] / "docs/settings.md"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "sagerec.toml").write_text(text)
        return tmp_path / "sagerec.toml"

    return write


def test_options_beat_variables_which_beat_the_file(config, monkeypatch):
    file = config('seed = 1\nport = 1\nworkers = 1\n[data]\nuser_column = "a"\nitem_column = "b"')
    for name, value in {"PORT": "2", "WORKERS": "2", "DATA__USER_COLUMN": "007"}.items():
        monkeypatch.setenv(f"SAGEREC_{name}", value)
    settings = Settings.load(file, {"workers": Given(3, "--workers")})
    assert (settings.seed, settings.port, settings.workers) == (1, 2, 3)
    assert (settings.data.user_column, settings.data.item_column) == ("007", "b")


def test_a_variable_can_name_the_file(config, monkeypatch):
    monkeypatch.setenv("SAGEREC_CONFIG", str(config("seed = 5")))
    assert Settings.load().seed == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "sead in .*: no such setting. Did you mean seed"),
        ('[data]\nuser_colum = "a"', "Did you mean data.user_column"),
        ('user-column = "a"', "Did you mean data.user_column"),
        ("[items]\nseed = 1", "Did you mean seed"),
        ('items = "products.csv"', "items in .*: no such setting"),
        ("[items]\nsteps = 0", "items.steps in .*greater than or equal to 1"),
        ("[data.event_weights]\nview = -1", "data.event_weights in .*greater than or equal to 0"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_by_key(config, text, message):
    with pytest.raises(SettingsError, match=message):
        Settings.load(config(text))


def test_a_misspelt_key_variable_does_not_leave_the_service_open(monkeypatch):
    monkeypatch.setenv("SAGEREC_APIKEY", "hunter2")
    with pytest.raises(SettingsError, match="Did you mean SAGEREC_API_KEY"):
        Settings.load()


def test_variables_of_kubernetes_and_compose_are_no_settings(monkeypatch):
    link = "tcp://127.0.0.1:80"
    given = {"PORT": link, "PORT_80_TCP": link, "SERVICE_HOST": "x", "REDIS_PORT": link, "STORE": ""}
    for name, value in given.items():
        monkeypatch.setenv(f"SAGEREC_{name}", value)
    assert Settings.load() == Settings()


def test_weights_and_numbered_choices_are_read_from_text(monkeypatch):
    monkeypatch.setenv("SAGEREC_DATA__EVENT_WEIGHTS", "view=0.2, add to cart=1")
    monkeypatch.setenv("SAGEREC_ITEMS__HEADS", "4")
    settings = Settings.load()
    assert settings.data.event_weights == {"view": 0.2, "add to cart": 1}
    assert settings.items.heads == 4


def test_the_papers_recipe_still_knows_what_was_set_by_hand():
    items = Settings.load(options={"items.layers": Given("1", "")}).part(TrainSettings).items
    assert (items.as_published().layers, items.as_published().loss) == (1, "margin")


@pytest.mark.parametrize(
    "text",
    [
        'redis_url = "http://:hunter2@cache"',
        'database_url = "mysql://me:hunter2@db"',
        'api_key = ["hunter2"]',
        'admin_kye = "hunter2"',
        "admin_key = hunter2",
    ],
)
def test_errors_never_show_a_secret(cli, config, text):
    result = cli("versions", "--config", config(text))
    assert result.status == 1
    assert "sagerec.toml" in result.err
    assert "hunter2" not in result.out + result.err


def test_settings_never_show_a_secret():
    assert "hunter2" not in repr(Settings(api_key="hunter2", database_url="postgresql://me:hunter2@db"))


def test_no_two_packages_claim_one_key():
    parts = (ServiceSettings, StoreSettings, TrainSettings)
    assert sum(len(part.model_fields) for part in parts) == len(Settings.model_fields)


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `([\w.]+)` \| `?(.*?)`? ?\|", MANUAL.read_text(), re.M)
    defaults = {
        key: "" if f.default_factory or f.default is None else json.dumps(f.default)
        for key, f in fields().items()
    }
    assert dict(rows) == defaults
