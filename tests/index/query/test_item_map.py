import numpy as np

from sagerec_index.live.items import LiveItems
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.edits import Edit
from sagerec_training.run import item_map
from tests import planted


def test_items_that_the_sample_lacks_are_placed_among_their_kind(tmp_path, monkeypatch):
    monkeypatch.setattr(item_map, "_MAX_POINTS", 60)
    version = planted.draft(tmp_path).open().version
    edits = [Edit(id="new", title="Film", genres=("Horror",)), Edit(id="119", hidden=True)]
    recommender = Recommender(version, LiveItems(version, edits))
    sample = recommender.map().points
    lacking = [str(n) for n in range(119) if str(n) not in {point.id for point in sample}] + ["new"]

    first, *placed = recommender.map([sample[0].id, "unknown", "119", *lacking]).points
    assert first == sample[0]
    assert [point.id for point in placed] == lacking
    nearest = [min(sample, key=lambda other: np.hypot(other.x - p.x, other.y - p.y)) for p in placed]
    assert np.mean([p.genres[0] == other.genres[0] for p, other in zip(placed, nearest, strict=True)]) > 0.9
