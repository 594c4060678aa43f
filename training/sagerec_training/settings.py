"""Everything that decides what a training run learns."""

from typing import Any, Literal

from pydantic import Field

from sagerec_index.schema.base import Strict
from sagerec_training.data.reading.settings import DataSettings
from sagerec_training.models.gcl4sr.settings import HistorySettings
from sagerec_training.models.lightgcn.settings import UserSettings
from sagerec_training.models.pinsage.settings import ItemSettings


class TrainSettings(Strict):
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of all random choices. On the CPU, the same seed and data give the same model."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The device that trains the graph models. `auto` takes a GPU if there is one that works."""
    model: Literal["multisage", "pinsage"] | None = None
    """The graph model of items. The default is MultiSAGE if items have genres, and otherwise PinSAGE."""
    recipe: Literal["default", "paper"] = "default"
    """`paper` trains each graph model with its published settings, in place of sagerec's defaults."""
    sampler: Literal["torch", "dgl"] = "torch"
    """The library whose random walks find each item's neighbours."""
    user_model: Literal["ngcf", "lightgcn"] | None = None
    """A further graph model to train, which helps to answer queries by `user_id`."""
    history_model: Literal["gcl4sr"] | None = None
    """A further graph model to train, which reads a person's history as a sequence."""
    index: Literal["auto", "exact", "approximate"] = "auto"
    """The kind of FAISS index that searches the embeddings. `auto` is exact up to 50,000 items."""
    ranker: bool = True
    """Whether to fit the ranker that weighs all models. Without it, one model answers each query."""
    models: dict[str, dict[str, Any]] = {}
    """The settings of the counting models, by name, as in `models.ease.penalty`."""
    data: DataSettings = DataSettings()
    items: ItemSettings = ItemSettings()
    users: UserSettings = UserSettings()
    histories: HistorySettings = HistorySettings()

    @property
    def item_recipe(self) -> ItemSettings:
        return self.items.as_published() if self.recipe == "paper" else self.items

    def recorded(self) -> dict[str, Any]:
        """What a manifest keeps. Reading's settings show in the data's fingerprint instead."""
        recorded = self.model_dump(mode="json", include=set(TrainSettings.model_fields) - {"data", "device"})
        recorded["items"] = self.item_recipe.model_dump(exclude={"ray_address"})
        if self.recipe == "paper":
            recorded["users"] = self.users.as_published(self.user_model or "ngcf").model_dump()
            recorded["histories"] = self.histories.as_published().model_dump()
        if self.items.text_model:
            recorded["items"]["text_model"] = self.items.text_model.rstrip("/").rpartition("/")[2]
        return recorded
