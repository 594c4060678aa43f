"""What `torchrun` tells a process about its group. Needs no torch."""

import os


def is_distributed() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_assistant() -> bool:
    """Whether this is one of the group's further processes, which train but don't publish."""
    return is_distributed() and os.environ.get("RANK", "0") != "0"
