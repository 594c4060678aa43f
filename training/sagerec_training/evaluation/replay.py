"""Asks held-out questions through the serving code, with the site's trends as they were at the time."""

from collections.abc import Iterator, Sequence

import numpy as np

from sagerec_index.live.activity import TAKING, SiteState, takings_of
from sagerec_index.query.candidates import Search
from sagerec_index.query.ranker import flattened
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.requests import Options
from sagerec_index.version.arrays import Array
from sagerec_index.version.trends import Trends
from sagerec_training.data.splits import Part, Split
from sagerec_training.evaluation.visits import Case
from sagerec_training.models.ranker import Example

_FUTURE_STEPS, _PAST_STEPS = 60, 24
_PLAIN = Options(likeness=0)


class Replay:
    """`recommender` serves the trial's models, which saw only the split's training part."""

    def __init__(self, recommender: Recommender, split: Split) -> None:
        self.recommender, self.split = recommender, split
        self._trained = recommender.activity.state

    def of_future(self, cases: Sequence[Case]) -> Iterator[Case]:
        """The site goes on from the end of the training part."""
        return self._in_time(cases, self._trained, Part.FUTURE, _FUTURE_STEPS)

    def of_past(self, cases: Sequence[Case]) -> Iterator[Case]:
        """The site starts afresh. The models know what others did later, but the trends don't."""
        if not self.split.dataset.timed:
            return iter(cases)
        start = int(self.split.dataset.events.values["time"].min())
        empty = SiteState(Trends.empty(self.recommender.catalogue.size, start), np.empty(0, TAKING))
        return self._in_time(cases, empty, Part.TRAIN, _PAST_STEPS)

    def search(self, case: Case, options: Options = _PLAIN) -> Search:
        selection = self.recommender.items.select(options, case.subject.seed)
        return self.recommender.search_for(options, case.subject, case.past, selection, has_baskets=True)

    def _in_time(self, cases: Sequence[Case], start: SiteState, part: Part, steps: int) -> Iterator[Case]:
        """Yields each case while the site knows only events from before it."""
        if not cases:
            return
        activity, takings, fed = self.recommender.activity, self._takings(part), 0
        activity.state, cases = start, sorted(cases, key=lambda case: case.time)
        for group in np.array_split(np.arange(len(cases)), min(steps, len(cases))):
            until = int(takings["time"].searchsorted(cases[group[0]].time))
            if until > fed:
                activity.add_takings(takings[fed:until])
                activity.advance()
                fed = until
            yield from cases[group[0] : group[-1] + 1]
        activity.state = self._trained

    def _takings(self, part: Part) -> Array:
        events = self.split.events(part)
        takings = takings_of(self.split.dataset.user_ids.hashes[events.owners], events.values)
        takings["people"] = events.values["weight"] > 0
        return takings.take(takings["time"].argsort(kind="stable"))


def example_of(case: Case, search: Search) -> tuple[Array, Example]:
    """The candidates, and what the ranker would see of them. A stranger gets the trend, and so has none."""
    rows = search.candidates() if search.context.views else np.empty(0, np.intp)
    names, inputs = flattened(search.signals(rows) if len(rows) else {}, len(rows))
    is_wanted = (rows[:, None] == case.wanted).any(1)
    return rows, Example(case.user, names, inputs, is_wanted, len(case.wanted))
