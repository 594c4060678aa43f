"""A copy of a version that holds nothing of some people."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sagerec_index.schema.manifest import Manifest
from sagerec_index.scorers.registry import SCORERS
from sagerec_index.store.checksums import MANIFEST, files_in
from sagerec_index.version import arrays
from sagerec_index.version.formats import in_current_format
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import folder_of


def copy_without(user_ids: Iterable[str], source: Path, manifest: Manifest, target: Path) -> bool:
    """Fills the empty `target`, in today's format, unless the version knows none of these people."""
    with in_current_format(source, manifest) as source:
        interactions = Interactions(source)
        rows = [row for row in map(interactions.ids.row, user_ids) if row is not None]
        if not rows:
            return False
        others = np.delete(np.arange(len(interactions.ids)), rows)
        interactions.write_only(target, others)
        for model in manifest.models.values():
            (folder := folder_of(target, model.name)).mkdir(parents=True)
            for name in SCORERS[model.scorer].per_person if model.scorer else ():
                arrays.save(folder, name, arrays.load(folder_of(source, model.name), name)[others])
        for name in files_in(source):
            if name != MANIFEST and not (target / name).exists():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / name, target / name)
    return True
