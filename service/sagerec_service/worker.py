"""Runs the app in one process, tuned for short and even answer times."""

import gc
import multiprocessing
import resource
import signal
import socket
import sys
from contextlib import suppress
from threading import Thread

import uvicorn

from sagerec_service.gateway import Gateway
from sagerec_service.protocol import IDLE_SECONDS, GuardedProtocol

_SHUTDOWN_SECONDS = 8  # Docker kills after 10
_SWITCH_SECONDS = 0.0002
_OBJECTS_BETWEEN_COLLECTIONS = 30_000  # more than a request of 1,000 items makes, so they die uncounted
_OPEN_FILES = 2**16


def run(app: Gateway, listener: socket.socket) -> None:
    Thread(target=_stop_with_parent, daemon=True).start()
    # The loop lets go of the interpreter at every write, and by default would wait 5 ms to get it back
    # from a slow query's thread.
    sys.setswitchinterval(_SWITCH_SECONDS)
    _allow_many_connections()
    gc.freeze()  # a full collection would otherwise walk every imported object, for tens of milliseconds
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    uvicorn.Server(configuration(app)).run([listener])


def configuration(app: Gateway) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        workers=1,
        lifespan="on",
        http=GuardedProtocol,
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,  # a URL may list what a person has seen
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is soon reached by idle connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS may allow fewer than its hard limit says
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would keep the port from the next one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
