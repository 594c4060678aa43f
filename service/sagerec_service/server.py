"""Holds the port, starts the workers, and replaces those that die.

uvicorn's own supervisor accepts connections that nobody will answer while it shuts down, ends with status 0
when a worker can't start, and gives a worker no number by which to find its counters.
"""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from sagerec_index.logs import log_as_json
from sagerec_index.schema.errors import SagerecError
from sagerec_index.store.settings import StoreSettings
from sagerec_service.metrics import MetricsMemory
from sagerec_service.settings import ServiceSettings

log = logging.getLogger("sagerec.service")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_CANNOT_START = 3  # uvicorn ends with this status too
_KILL_SECONDS = 10


def serve(store_settings: StoreSettings, settings: ServiceSettings, public_data: bool = False) -> None:
    """Serves until SIGINT or SIGTERM. With `public_data`, anyone may ask by `user_id`."""
    log_as_json()
    os.environ.update(_ONE_THREAD)  # the libraries read these once, as a worker imports them
    with _listen(settings.host, settings.port) as listener:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Listening on http://%s:%d", host, listener.getsockname()[1])
        work = partial(
            _work, listener, store_settings, settings, public_data, MetricsMemory(settings.workers)
        )
        with _until_stopped(listener) as workers:
            _keep_running(workers, work, settings.workers)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SagerecError(f"can't listen on {host}:{port}: {cause}. Try another --host or --port.") from None


@contextmanager
def _until_stopped(listener: socket.socket) -> Iterator[dict[int, BaseProcess]]:
    """Either signal leaves the block, and ends the workers that were added."""
    usual = {n: signal.signal(n, signal.default_int_handler) for n in (signal.SIGINT, signal.SIGTERM)}
    workers: dict[int, BaseProcess] = {}
    try:
        with suppress(KeyboardInterrupt):
            yield workers
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        listener.close()  # now, so that new connections are refused and not left waiting
        _stop(list(workers.values()))


def _keep_running(workers: dict[int, BaseProcess], work: Callable[[int], None], count: int) -> None:
    """Workers are spawned, because a forked child of a process that has used OpenMP can hang."""
    while True:
        for number in set(range(count)) - workers.keys():
            worker = multiprocessing.get_context("spawn").Process(target=work, args=(number,), daemon=True)
            worker.start()
            workers[number] = worker
        sentinels = wait([worker.sentinel for worker in workers.values()])
        ended = workers.pop(next(number for number in workers if workers[number].sentinel in sentinels))
        ended.join()
        if ended.exitcode == _CANNOT_START:
            raise SagerecError("a worker couldn't start; the log above has the cause")
        log.warning("Worker %d ended with status %d, and is replaced", ended.pid, ended.exitcode)


def _stop(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join(_KILL_SECONDS)
        worker.kill()


def _work(
    listener: socket.socket,
    store_settings: StoreSettings,
    settings: ServiceSettings,
    public_data: bool,
    metrics: MetricsMemory,
    number: int,
) -> None:
    log_as_json()
    gc.disable()  # until the imports are done, which it would only slow down
    with suppress(KeyboardInterrupt):
        try:
            from sagerec_service import app, worker  # the parent needs none of this

            if settings.admin_key or settings.events_key:
                import sqlalchemy  # noqa: F401 (or the first write would wait for it)

            application = app.create_app(store_settings, settings, public_data, metrics, number)
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, SagerecError))
            sys.exit(_CANNOT_START)
        worker.run(application, listener)
