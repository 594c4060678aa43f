"""Opens versions of earlier formats, by laying them out in today's."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from sagerec_index.ann.codes import write_row_codes
from sagerec_index.schema.events import EventRules
from sagerec_index.schema.manifest import FORMAT, REPEATS_MODEL, TREND_MODEL, Manifest
from sagerec_index.version import arrays
from sagerec_index.version.arrays import Ragged, Texts
from sagerec_index.version.catalogue import Catalogue
from sagerec_index.version.events import plain_events
from sagerec_index.version.features import Vocabulary
from sagerec_index.version.id_index import IdIndex
from sagerec_index.version.ids import Ids
from sagerec_index.version.interactions import Interactions
from sagerec_index.version.models import INDEX, NETWORK, folder_of
from sagerec_index.version.title_index import Spellings
from sagerec_index.version.trends import DEFAULT_BLEND

_MODEL_FILE = re.compile(r"(items|users|histories)(_index)?\.(.+)")


@contextmanager
def in_current_format(folder: Path, manifest: Manifest) -> Iterator[Path]:
    """The version's own folder, or one that lasts for the block. What is mapped meanwhile stays valid."""
    if manifest.format == FORMAT:
        yield folder
        return
    with TemporaryDirectory(prefix="sagerec-upgrade-") as name:
        _upgrade_format_1(folder, manifest, Path(name))
        yield Path(name)


def _upgrade_format_1(source: Path, manifest: Manifest, target: Path) -> None:
    """Format 1 was a flat folder. It kept the order of each user's items, but no times."""
    for name in manifest.models:
        folder_of(target, name).mkdir(parents=True)
    by_task = {model.task: model.name for model in manifest.models.values()}
    for name in manifest.files:
        place = target / name
        if found := _MODEL_FILE.fullmatch(name):
            own = f"{INDEX}.{found[3]}" if found[2] else NETWORK if found[3] == "onnx" else found[3]
            place = folder_of(target, by_task[found[1]]) / own  # type: ignore[index]
        if not name.startswith(("user_", "item_users")):
            place.symlink_to(source.absolute() / name)

    words = Texts.load(source, "title_words")
    Spellings.of([words[number].decode() for number in range(len(words))]).save(target)
    IdIndex.of(Ids.load(source, "item_ids")).save(target)

    seen, size = Ragged.load(source, "user_items"), len(arrays.load(source, "item_years"))
    steps = np.arange(len(seen.values)) - seen.offsets[1:].repeat(seen.lengths)
    events = Ragged(seen.offsets, plain_events(seen.values, steps, arrays.load(source, "user_liked")))
    Interactions.write(target, Ids.load(source, "user_ids"), events, False, size, EventRules())
    shutil.copyfile(source / "user_timed.npy", target / "user_timed.npy")
    for name, model in manifest.models.items():
        if model.index.get("kind") == "approximate":
            write_row_codes(folder_of(target, name), INDEX)
    Catalogue.write_columns(target, [""] * size, np.ones(size, bool), {})
    # It didn't record which features its tags and descriptions had, so they don't place new items.
    for name, terms in (("tag", len(Texts.load(source, "item_tags.names"))), ("description", 0)):
        Vocabulary.of(np.zeros(terms, int), size).save(target, name)
    arrays.save(target, "detail_basis", np.empty((0, 0), np.float32))
    arrays.save(folder_of(target, TREND_MODEL), "blend", DEFAULT_BLEND)
    arrays.save(folder_of(target, REPEATS_MODEL), "rates", np.full(size + 1, 0.05, np.float32))
