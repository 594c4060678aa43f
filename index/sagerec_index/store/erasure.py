"""A copy of a version that holds nothing of one person."""

import shutil
from pathlib import Path

import numpy as np

from sagerec_index.store.checksums import MANIFEST
from sagerec_index.version import arrays
from sagerec_index.version.ids import Ids
from sagerec_index.version.interactions import Interactions

_ONE_ROW_FOR_EACH_PERSON = ("users.queries", "histories.people")


def copy_without(user_id: str, source: Path, target: Path) -> bool:
    """Fills the empty `target`, unless the version doesn't know this person."""
    audience = Interactions(source)
    row = audience.ids.row(user_id)
    if row is None:
        return False
    others = np.delete(np.arange(len(audience.ids)), row)
    ids, _ = Ids.of([audience.ids[other] for other in others.tolist()])  # their order stays
    seen, liked = audience.seen.take(others), audience.liked.take(others)
    Interactions.write(target, ids, seen, liked.values, audience.timed, len(audience.popularity))
    for name in _ONE_ROW_FOR_EACH_PERSON:
        if (source / f"{name}.npy").exists():
            arrays.save(target, name, arrays.load(source, name)[others])
    for file in source.iterdir():
        if file.name != MANIFEST and not (target / file.name).exists():
            shutil.copyfile(file, target / file.name)
    return True
