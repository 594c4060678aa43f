"""Every kind of scorer, by the name that a manifest gives it."""

from collections.abc import Collection

from sagerec_index.scorers.interface import Scorer, SignalSource
from sagerec_index.scorers.neighbours import AudienceScorer, NeighbourScorer
from sagerec_index.scorers.people import SequenceScorer, UserVectorScorer
from sagerec_index.scorers.repeats import RepeatScorer
from sagerec_index.scorers.trend import TrendScorer
from sagerec_index.scorers.vector import ItemVectorScorer

SCORERS: dict[str, type[Scorer]] = {
    "item vectors": ItemVectorScorer,
    "user vectors": UserVectorScorer,
    "sequence": SequenceScorer,
    "neighbours": NeighbourScorer,
    "audience": AudienceScorer,
    "trend": TrendScorer,
    "repeats": RepeatScorer,
}


def sources_of(scorers: Collection[Scorer]) -> list[SignalSource]:
    kinds = dict.fromkeys(type(scorer) for scorer in scorers)
    return [source for kind in kinds for source in kind.together([s for s in scorers if type(s) is kind])]
