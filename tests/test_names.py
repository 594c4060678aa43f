"""A class name means one thing, in whichever package a reader meets it."""

import ast
import tomllib
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def source_files():
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    return [
        file for package in build["targets"]["wheel"]["packages"] for file in (ROOT / package).rglob("*.py")
    ]


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for file in source_files():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(f"{file.relative_to(ROOT)}:{node.lineno}")
    assert "Recommender" in places
    repeated = [f"{name}: {', '.join(found)}" for name, found in sorted(places.items()) if len(found) > 1]
    assert not repeated, "\n".join(repeated)
