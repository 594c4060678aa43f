"""A copy of a version that holds nothing of some people."""

import shutil
from pathlib import Path

import numpy as np

from sagerec_index.live.events.erasures import Erasure, Erasures
from sagerec_index.schema.manifest import Manifest
from sagerec_index.scorers.registry import SCORERS
from sagerec_index.store.checksums import MANIFEST, files_in
from sagerec_index.version import arrays
from sagerec_index.version.formats import in_current_format
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import folder_of


def copy_without(erasures: Erasures, source: Path, manifest: Manifest, target: Path) -> bool:
    """Fills the empty `target`, in today's format, unless the version knows none of these people."""
    with in_current_format(source, manifest) as source:
        interactions = Interactions(source)
        found = erasures.find(interactions.ids.hashes)
        rows = [row for row, erasure in found.items() if not _came_after(manifest, erasure)]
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


def _came_after(manifest: Manifest, erasure: Erasure) -> bool:
    """Such a version holds only what the person has done since. Positions alone mislead after a restore."""
    return manifest.log_position >= erasure.position and manifest.created.timestamp() * 1e6 > erasure.time
