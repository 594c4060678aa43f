"""Files that would cost minutes or gigabytes are refused, and nothing personal is left behind."""

import gzip
import os
import subprocess
import sys
import tempfile

import openpyxl
import pytest

from sagerec_index.schema.errors import DataError
from sagerec_training.data.reading import limits
from sagerec_training.data.reading.read import read
from sagerec_training.data.reading.scratch import scratch_folder
from tests.training.data.reading.shop import write
from tests.training.data.reading.test_formats import zipped

ROWS = "user,item\n" + "u,a\n" * 1_000_000


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_a_file_that_unpacks_to_far_more(name, monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "MAX_UNPACKING", 20)
    with pytest.raises(DataError, match="unpacks to over 20 times"):
        read(write(name, gzip.compress(ROWS.encode()) if name.endswith("gz") else zipped({"a.csv": ROWS})))


@pytest.mark.parametrize(
    ("name", "start", "line"),
    [
        ("a.csv", "", 1),
        ("a.csv", "user,item\n" + "u,a\n" * 99, 101),
        ("a.jsonl", '{"user": 1, "item": 2}\n{}\n', 3),
    ],
)
def test_a_line_that_never_ends(name, start, line):
    with pytest.raises(DataError, match=f"line {line}: the row is longer than the limit"):
        read(write(name, start + "x" * 5_000_000))


def test_too_many_columns():
    with pytest.raises(DataError, match="50,002 columns, and the limit is 5,000"):
        read(write("a.csv", [("user", "item", *(f"c{at}" for at in range(50_000)))] * 3))


def test_a_sheet_with_a_stray_cell_far_away():
    book = openpyxl.Workbook()
    book.active.append(["user", "item"])
    book.active["Z1048576"] = "x"
    book.save("a.xlsx")
    with pytest.raises(DataError, match="reaches to Z1048576, but fills only 3 cells"):
        read("a.xlsx")


@pytest.mark.parametrize(
    "content", ["ann@x.test,secret\nbob@x.test,b\n", "ann,secret\nbob,b\n", "user,item,time\nann,a,secret\n"]
)
def test_an_error_quotes_no_cell_unless_asked(content):
    with pytest.raises(DataError, match="sagerec check") as caught:
        read(write("a.csv", content))
    assert ("secret" in str(caught.value), "secret" in caught.value.quoted) == (False, True)


def test_the_next_run_removes_what_a_killed_one_left(tmp_path, monkeypatch):
    script = f"from {scratch_folder.__module__} import *\nwith scratch_folder() as f:\n"
    script += " (f / 'orders').touch(); print(flush=True); input()"
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes
    ) as other:
        other.stdout.readline()
        with scratch_folder():
            assert len(list(tmp_path.glob("*/orders"))) == 1
        other.kill()
    with scratch_folder():
        pass
    assert not list(tmp_path.iterdir())
