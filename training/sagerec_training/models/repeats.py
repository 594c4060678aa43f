"""How often each item is taken again."""

import numpy as np

from sagerec_index.query.context import VISIT_GAP
from sagerec_training.data.splits import TrainingData
from sagerec_training.models.interface import Learned, Trainer

_PRIOR_VISITS = 30


class RepeatTrainer(Trainer):
    """An item's rate is the share of its takers' later visits that hold it again, drawn towards the mean."""

    def fit(self, data: TrainingData) -> Learned:
        events, size = data.liked_events, data.histories.item_count
        users, times = events.owners, events.values["time"]
        visits = np.cumsum((np.diff(times, prepend=0) > VISIT_GAP) | (np.diff(users, prepend=-1) > 0))
        last_visits = visits[events.offsets[1:][users] - 1]
        takings, places = np.unique(events.values["item"].astype(np.int64) << 32 | visits, return_index=True)
        items = takings >> 32
        is_first = (np.diff(items, prepend=-1) > 0) | (np.diff(users[places], prepend=-1) != 0)
        repeats = np.bincount(items[~is_first], minlength=size + 1)
        chances = np.bincount(items[is_first], (last_visits - visits)[places[is_first]], size + 1)
        mean = (repeats.sum() + 1) / (chances.sum() + _PRIOR_VISITS)
        rates = ((repeats + _PRIOR_VISITS * mean) / (chances + _PRIOR_VISITS)).astype(np.float32)
        return Learned(
            "repeats", {"rates": rates}, {"share of repeats": round(1 - float(is_first.mean()), 4)}
        )
