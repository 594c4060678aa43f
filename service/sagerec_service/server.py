"""Runs the service in worker processes. This process only holds the port, and replaces workers that die."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from sagerec_index.errors import SagerecError
from sagerec_index.logs import log_as_json
from sagerec_index.store.settings import StoreSettings
from sagerec_service.settings import ServiceSettings

log = logging.getLogger("sagerec.service")

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_SHUTDOWN_SECONDS = 8  # Docker kills after 10
_KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, or they would reuse a closed one
_SWITCH_SECONDS = 0.0002


def serve(store_settings: StoreSettings, settings: ServiceSettings, public_data: bool = False) -> None:
    """Serves until SIGINT or SIGTERM. With `public_data`, anyone may ask by `user_id`."""
    log_as_json()
    os.environ.update(_ONE_THREAD)  # the libraries read these once, as a worker imports them
    tallies = TemporaryDirectory(prefix="sagerec-metrics-") if settings.workers > 1 else nullcontext()
    with _listen(settings.host, settings.port) as listener, tallies as folder:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("Listening on http://%s:%d", host, listener.getsockname()[1])
        start = partial(
            _start_worker, store_settings, settings, public_data, Path(folder) if folder else None
        )
        supervisor = Multiprocess(_configuration(start, settings.workers), sockets=[listener])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise SagerecError("a worker couldn't start; the log above has the cause")


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SagerecError(f"can't listen on {host}:{port}: {cause}. Try another --host or --port.") from None


def _configuration(start: partial[Any], workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        start,
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,  # a URL may list what a person has seen
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )


def _start_worker(
    store_settings: StoreSettings, settings: ServiceSettings, public_data: bool, tallies: Path | None
) -> Any:
    log_as_json()
    Thread(target=_stop_with_parent, daemon=True).start()
    # The loop gives up the interpreter at every write, and by default would wait 5 ms to get it back.
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        from sagerec_service.app import create_app

        app = create_app(store_settings, settings, public_data, tallies)
    except Exception as error:  # any other status would make the supervisor try again for ever
        log.error("%s", error, exc_info=not isinstance(error, SagerecError))
        sys.exit(STARTUP_FAILURE)
    gc.freeze()  # a full collection would otherwise walk every imported object, for tens of milliseconds
    return app


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would keep the port from the next one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
