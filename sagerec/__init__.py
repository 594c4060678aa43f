"""Graph recommenders, trained from an interaction log.

import sagerec

sagerec.train("orders.csv", store="store")
sagerec.open_store("store").similar("sku-1", k=5)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagerec.events import Events, open_events
    from sagerec.runs import check, evaluate, train
    from sagerec.settings import Settings
    from sagerec.snapshot import Snapshot, open_store
    from sagerec_index.schema.errors import BusyError, RejectedError, SagerecError, UnknownItemError
else:
    # Imported on first use, so that the command line starts quickly and serving needs no training libraries.
    _HOMES = {
        **dict.fromkeys(["check", "evaluate", "train"], "sagerec.runs"),
        **dict.fromkeys(["Snapshot", "open_store"], "sagerec.snapshot"),
        **dict.fromkeys(["Events", "open_events"], "sagerec.events"),
        "Settings": "sagerec.settings",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sagerec' has no attribute {name!r}")
        return getattr(import_module(_HOMES.get(name, "sagerec_index.schema.errors")), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "BusyError",
    "Events",
    "RejectedError",
    "SagerecError",
    "Settings",
    "Snapshot",
    "UnknownItemError",
    "check",
    "evaluate",
    "open_events",
    "open_store",
    "train",
]
