"""Runs torch in a process of its own.

torch and FAISS each bring an OpenMP runtime, and on macOS the two can crash one process. The
child's memory also goes back to the system when it ends, which matters to a long-lived schedule.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from sagerec_index.schema.errors import SagerecError, TrainingError
from sagerec_training.models.interface import Job, Learned

# glibc maps every large tensor afresh by default, and the page faults cost more than the arithmetic.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**30)}
# Or torch sends some products on a GPU to Triton, which needs a C compiler and a writable home folder.
_NO_COMPILER = {"TORCH_DISABLE_NATIVE_JIT": "1"}
# The parent works too, so idle threads must soon give up their cores.
_SHORT_SPIN = {"GOMP_SPINCOUNT": "3000"}


class Worker:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._jobs, self._results = process, process.stdin, process.stdout

    def submit(self, job: Job) -> None:
        with suppress(BrokenPipeError):  # `result` says why
            pickle.dump(job, self._jobs, protocol=5)
            self._jobs.flush()

    def result(self) -> dict[str, Learned]:
        try:
            result: dict[str, Learned] | SagerecError = pickle.load(self._results)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            hint = " It may have run out of memory." if status == -signal.SIGKILL else ""
            raise TrainingError(f"the training process ended with status {status}.{hint}") from None
        if isinstance(result, SagerecError):
            raise result
        return result


@contextmanager
def started() -> Iterator[Worker]:
    command = [sys.executable, "-P", "-m", __name__]
    process = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=_REUSE_MEMORY | _NO_COMPILER | _SHORT_SPIN | os.environ,
    )
    with suppress(BrokenPipeError), process:
        try:
            yield Worker(process)
        finally:
            process.kill()


def _work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, and ends this process
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print
    from sagerec_training.run.learning import learn

    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()

    def send(result: object) -> None:
        pickle.dump(result, results, protocol=5)
        results.flush()

    with ThreadPoolExecutor(1) as sender:  # so that training goes on while the parent is too busy to read
        try:
            for result in learn(job):
                sender.submit(send, result)
                del result  # or it would last through the next training
        except SagerecError as error:
            sender.submit(send, error)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    _work()
