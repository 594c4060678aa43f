"""True facts that tie a result to the request."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sagerec_index.live.catalogue import LiveCatalogue
from sagerec_index.live.series import LiveSeries
from sagerec_index.live.vectors import PatchedTable
from sagerec_index.query.context import QueryContext
from sagerec_index.version.interactions import Interactions

MIN_PEOPLE_SHOWN = 5
_MAX_TAGS = 5


class Explainer:
    def __init__(
        self, catalogue: LiveCatalogue, audience: Interactions, vectors: PatchedTable, kin: LiveSeries
    ) -> None:
        self._catalogue = catalogue
        self._audience = audience
        self._vectors = vectors
        self._kin = kin

    def __call__(self, rows: Sequence[int], taste: QueryContext) -> list[dict[str, Any]]:
        """An `answers.Evidence` for each row."""
        named = list(dict.fromkeys(taste.named))
        if not named or not rows:
            genres = {genre for seed in taste.seeds for genre in self._catalogue.genres(seed)}
            return [self._evidence(row, genres) for row in rows]
        closest = (self._vectors[np.array(rows)] @ self._vectors[np.array(named)].T).argmax(1)
        return [self._from_seed(row, named[place]) for row, place in zip(rows, closest.tolist(), strict=True)]

    def _evidence(self, row: int, genres: set[int]) -> dict[str, Any]:
        names = self._catalogue.genre_names
        return {
            "seed": None,
            "shared_genres": [names[genre] for genre in self._catalogue.genres(row) if genre in genres],
            "shared_tags": [],
            "same_series": False,
            "taken_together": None,
            "taken_by": _shown(self._audience.taken_by(row)),
        }

    def _from_seed(self, row: int, seed: int) -> dict[str, Any]:
        catalogue = self._catalogue
        seed_tags = set(catalogue.tags(seed))
        tags = [tag for tag in catalogue.tags(row) if tag in seed_tags][:_MAX_TAGS]
        return self._evidence(row, set(catalogue.genres(seed))) | {
            "seed": catalogue.item(seed).model_dump(include={"id", "title"}),
            "shared_tags": [catalogue.trained.tag_names[tag].decode() for tag in tags],
            "same_series": row in self._kin.of(seed),
            "taken_together": _shown(self._audience.taken_together(row, seed)),
        }


def _shown(people: int) -> int | None:
    return people if people >= MIN_PEOPLE_SHOWN else None
