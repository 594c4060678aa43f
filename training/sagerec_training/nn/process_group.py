"""What `torchrun` tells a process about its group, and how the group shares its data. Needs no torch."""

import os
import pickle
import subprocess
import sys
from typing import Any

from sagerec_index.schema.errors import TrainingError


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_assistant() -> bool:
    """Whether this is one of the group's further processes, which train but don't publish."""
    return is_distributed() and os.environ.get("RANK", "0") != "0"


def send_to_assistants(value: object) -> None:
    _broadcast(pickle.dumps(value, protocol=5))


def receive_from_first() -> Any:
    return pickle.loads(_broadcast(b""))


def _broadcast(message: bytes) -> bytes:
    command = [sys.executable, "-P", "-m", "sagerec_training.nn.broadcast"]
    done = subprocess.run(command, input=message, stdout=subprocess.PIPE)
    if done.returncode:
        raise TrainingError("torchrun's processes could not share the data")
    return done.stdout
