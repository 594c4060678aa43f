import json
from dataclasses import dataclass

import pytest

from sagerec.cli.app import run


@dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def ids(self):
        return [item["id"] for item in self.json()["items"]]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process. The fixture `store` is then the default store."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            run([str(argument) for argument in arguments])
        return Result(exit.value.code, *capsys.readouterr())

    return invoke
