"""Every kind of scorer, by the name that a manifest gives it."""

from sagerec_index.scorers.interface import Scorer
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
