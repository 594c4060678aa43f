"""A copy of a version that holds nothing of one person."""

import shutil
from pathlib import Path

import numpy as np

from sagerec_index.schema.manifest import Manifest
from sagerec_index.scorers.registry import SCORERS
from sagerec_index.store.checksums import MANIFEST, files_in
from sagerec_index.version import arrays
from sagerec_index.version.formats import in_current_format
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import folder_of


def copy_without(user_id: str, source: Path, manifest: Manifest, target: Path) -> bool:
    """Fills the empty `target`, in today's format, unless the version doesn't know this person."""
    with in_current_format(source, manifest) as source:
        interactions = Interactions(source)
        row = interactions.ids.row(user_id)
        if row is None:
            return False
        others = np.delete(np.arange(len(interactions.ids)), row)
        interactions.write_only(target, others)
        for model in manifest.models.values():
            (folder := folder_of(target, model.name)).mkdir(parents=True)
            for name in SCORERS[model.scorer].per_person if model.scorer else ():
                arrays.save(folder, name, arrays.load(folder_of(source, model.name), name)[others])
        for name in files_in(source):
            if name != MANIFEST and not (target / name).exists():
                shutil.copyfile(source / name, target / name)
    return True
