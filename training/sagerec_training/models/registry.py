"""Every model's trainer, by the model's name. A trainer's module is imported only when it is needed."""

from pkgutil import resolve_name

from sagerec_index.schema.errors import DataError, TrainingError
from sagerec_training.models.interface import Job, Trainer

COUNTING_MODELS = {
    "popular": "trend:TrendTrainer",
    "popularity": "trend:PopularityTrainer",
    "repeats": "repeats:RepeatTrainer",
    "pairs": "pairs:PairTrainer",
    "next": "pairs:NextTrainer",
    "live-pairs": "pairs:LivePairTrainer",
    "orders": "pairs:OrderTrainer",
    "knn": "knn:KnnTrainer",
    "audience": "audience:AudienceTrainer",
    "ease": "ease:EaseTrainer",
}
"""Every run trains all of these, with NumPy and SciPy."""

GRAPH_MODELS = {
    "pinsage": "pinsage.trainer:ItemTrainer",
    "multisage": "pinsage.trainer:ItemTrainer",
    "lightgcn": "lightgcn.trainer:LightGcnTrainer",
    "ngcf": "ngcf:NgcfTrainer",
    "gcl4sr": "gcl4sr.trainer:Gcl4srTrainer",
}
"""The settings choose among these. They need torch, and so train in a process of their own."""


def trainer_class(name: str) -> type[Trainer]:
    found: type[Trainer] = resolve_name(f"{__package__}.{(COUNTING_MODELS | GRAPH_MODELS)[name]}")
    return found


def counting_trainers(job: Job) -> dict[str, Trainer]:
    for name in job.settings.models.keys() - COUNTING_MODELS.keys():
        raise TrainingError(f"models.{name} names no model. The models are: {', '.join(COUNTING_MODELS)}")
    return {name: trainer_class(name)(name, job) for name in COUNTING_MODELS}


def graph_models(job: Job) -> list[str]:
    settings, has_genres = job.settings, any(job.items.genres)
    if settings.model == "multisage" and not has_genres:
        raise DataError("MultiSAGE needs genres, and no item has one. Pass --items, or --model pinsage.")
    item_model = settings.model or ("multisage" if has_genres else "pinsage")
    return [name for name in (item_model, settings.user_model, settings.history_model) if name]
