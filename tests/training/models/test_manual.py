"""Follows "Adding a model" of docs/architecture.md."""

import re
import sys
from pathlib import Path
from textwrap import dedent
from types import ModuleType

from sagerec_index.schema.requests import SimilarQuery
from sagerec_training.models import registry
from tests import planted

PAGE = Path(__file__).parents[3] / "docs/architecture.md"


def test_one_module_and_one_line_add_a_model(tmp_path, monkeypatch):
    text, module = PAGE.read_text(encoding="utf-8"), ModuleType(f"{registry.__package__}.overlap")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(dedent(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]), vars(module))
    monkeypatch.setitem(registry.COUNTING_MODELS, *re.search(r'Add `"(\w+)": "(.+?)"`', text).groups())

    recommender = planted.draft(tmp_path, planted.dataset(), rankers={"similar": {"overlap.all": 1}}).open()
    for options in ({"model": "overlap"}, {}):
        answer = recommender.answer(SimilarQuery(item_id="1", likeness=0, k=5, **options))
        assert [int(item.id) % 4 for item in answer.items] == [1] * 5
    assert "overlap" in recommender.manifest.models
