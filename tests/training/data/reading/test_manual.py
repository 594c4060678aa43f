"""Runs every command of docs/data.md, and compares what it prints. There, `...` stands for any text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[4] / "docs"


def test_the_walk_from_an_export_to_a_first_query():
    folder = shutil.copytree(DOCS / "shop", "shop", ignore=shutil.ignore_patterns("store"))
    blocks = re.findall(r"```console\n(.*?)```", (DOCS / "data.md").read_text(encoding="utf-8"), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)
    assert [command.split()[1] for command, _ in steps[-3:]] == ["train", "similar", "similar"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in steps:
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        printed = " ".join((done.stdout + done.stderr).split())
        assert (done.returncode != 0) == shown.startswith("Error"), printed
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed), printed
