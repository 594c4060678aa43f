"""Run as a program under torchrun: the first process's input becomes the output of every other."""

import os
import sys

from torch.distributed import PrefixStore, rendezvous  # type: ignore[attr-defined]

_CHUNK = 4 * 2**20  # torchrun's store refuses larger values


def main() -> None:
    # Not a process group: the training makes one later, and would find this one's addresses in the store.
    shared, rank, world_size = next(rendezvous("env://"))
    store = PrefixStore(f"sagerec-broadcast-{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", shared)
    if rank == 0:
        count = 0
        while chunk := sys.stdin.buffer.read(_CHUNK):
            store.set(f"chunk {count}", chunk)  # type: ignore[arg-type]
            count += 1
        store.set("chunks", str(count))
        store.wait([f"received by {other}" for other in range(1, world_size)])
        for number in range(count):
            store.delete_key(f"chunk {number}")
    else:
        for number in range(int(store.get("chunks"))):
            sys.stdout.buffer.write(store.get(f"chunk {number}"))
        store.set(f"received by {rank}", "yes")


if __name__ == "__main__":
    main()
