import json

import openpyxl

from sagerec_training.data.reading.read import read
from tests.training.data.reading.shop import note, read_tables, write

MESSY = f"""Orders of May

user,item,address
ann,a,"1 High St
Leeds"

,b,2 Low Rd
bob,,3 Mid Ln
bob,b,4,Elm Way
ann,a,1 High St
bob,{"x" * 513},5 Oak Row
bob,{"x" * 512},5 Oak Row
"""


def test_each_loss_has_its_reason_and_its_real_line():
    _, report = read_tables(MESSY)
    lines = {"no user": 7, "no item": 8, "more cells": 9, "too long": 11}
    assert {words: note(report, words) for words in lines} == {
        words: (1, [f"log.csv, line {line}"]) for words, line in lines.items()
    }
    assert report.lines()[-1] == "Kept 2 interactions, 2 users, 2 items."


def test_lines_are_counted_within_each_file_and_format():
    write("days/1.csv", "user,item\nu,a\nu,\n")
    write("days/2.jsonl", '{"user": "u", "item": "b"}\n\n{"user": "u", "it\n{"user": "u", "item": null}\n')
    book = openpyxl.Workbook()
    for row in [[], ["user", "item", "note"], ["u", "c", "two\nlines"], ["u"]]:
        book.active.append(row)
    book.save("days/3.xlsx")
    _, report = read("days")
    places = ["days/1.csv, line 3", "days/2.jsonl, line 4", "days/3.xlsx, sheet Sheet, line 4"]
    assert note(report, "no item") == (3, places)
    assert note(report, "malformed") == (1, ["days/2.jsonl, line 3"])
    assert report.lines()[0] == "Read interactions from days/1.csv and 2 more: 7 rows"


def test_examples_show_no_unused_column_and_logs_show_no_examples():
    _, report = read_tables(MESSY)
    shown = "\n".join(report.lines())
    assert "line 8: bob" in shown
    assert "Mid Ln" not in shown
    assert "Elm Way" not in shown
    logged = "\n".join(report.lines(examples=False)) + json.dumps(report.redacted().model_dump())
    assert "rows with no user: 1" in logged
    assert "bob" not in logged


def test_a_cell_cannot_drive_the_terminal():
    _, report = read_tables('user,item\nu,a\n,"\x1b[2Jb\nKept"\n')
    assert r"    log.csv, line 3: , \x1b[2Jb\nKept" in report.lines()
