"""Runs every command of docs/guide.md in order, and checks what the guide says of each."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.servers import HOST, free_port, program, wait_until

DOCS = Path(__file__).parents[1] / "docs"


class Reader:
    """Types the guide's commands into a shell, on a free port."""

    def __init__(self, folder, stack):
        program("curl", "curl")
        blocks = re.findall(r"```sh\n(.*?)```", (DOCS / "guide.md").read_text(encoding="utf-8"), re.DOTALL)
        self.commands = re.findall(r"^\S.*\n(?: .*\n)*", "".join(blocks), re.MULTILINE)
        self.folder, self.stack, self.port = folder, stack, free_port()
        self.environment = {name: v for name, v in os.environ.items() if not name.startswith("SAGEREC_")} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SAGEREC_PORT": str(self.port),
            "no_proxy": "*",
        }

    def run(self, again_until=""):
        """Running services take a change up within a second, so some commands may need repeating."""
        command = self.commands.pop(0).replace("localhost:8000", f"{HOST}:{self.port}")
        command = re.sub("^curl", "curl --silent --fail-with-body", command)
        printed = []

        def attempt():
            done = subprocess.run(
                command, shell=True, cwd=self.folder, env=self.environment, capture_output=True, text=True
            )
            assert done.returncode == 0, command + done.stdout + done.stderr
            printed.append(done.stdout + done.stderr)
            return again_until in printed[-1].lower()

        wait_until(attempt)
        return printed[-1]

    def answer(self):
        return json.loads(self.run())

    def items(self):
        return {item["id"]: item for item in self.answer()["items"]}

    def export(self):
        word, *variables = self.commands.pop(0).split()
        assert word == "export"
        self.environment |= dict(variable.split("=") for variable in variables)

    def start(self):
        """Returns the file that holds the output of a command that keeps running."""
        *command, ampersand = shlex.split(self.commands.pop(0))
        assert ampersand == "&"
        log = self.folder / f"{command[1]}.log"
        output = self.stack.enter_context(log.open("w"))
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=output, stderr=output
        )
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return log


def prices(items):
    return [item["attributes"]["price"] for item in items.values()]


def test_every_command_of_the_guide_does_what_it_says(tmp_path):
    folder = shutil.copytree(DOCS / "shop", tmp_path / "shop", ignore=shutil.ignore_patterns("store"))
    with ExitStack() as stack:
        reader = Reader(folder, stack)
        assert "24 items" in reader.run()
        assert "is live" in reader.run()
        reader.export()
        log = reader.start()
        wait_until(lambda: "Serving version" in log.read_text())

        assert all(id.startswith("01") for id in reader.items())  # the tea things
        assert max(prices(reader.items())) < 39
        cart = reader.items()
        assert len(cart) == 3
        assert max(prices(cart)) < 15
        bought = {"0101", "0105", "0106"}
        assert len(reader.items().keys() - bought) == 4
        assert reader.items().keys() == bought
        assert len(reader.items()) == 4
        reader.run()
        with (folder / "lists.csv").open(encoding="utf-8") as lists:
            assert sum(row["user_id"] == "C110" for row in csv.DictReader(lists)) == 5

        assert reader.answer() == {"accepted": 1, "duplicates": 0}
        assert next(iter(reader.items())).startswith("03")  # the garden things
        assert reader.answer() == {"moved": 1}
        assert reader.answer() == {"accepted": 1, "duplicates": 0}

        assert reader.answer() == {"updated": 3, "unknown": []}
        alternatives = reader.items()
        assert alternatives["0103"]["attributes"]["price"] == 3.5
        assert "0107" in alternatives

        reader.run()
        assert "200 OK" in reader.run(again_until="x-arm")
        assert "undecided" in reader.run().lower()
        reader.run()
        log = reader.start()
        wait_until(lambda: "next_run" in log.read_text())
        assert reader.commands == []
