"""Runs the app in one process, tuned for short and even answer times."""

import gc
import multiprocessing
import signal
import socket
import sys
from importlib import import_module
from threading import Thread

import uvicorn
from starlette.types import ASGIApp

_SHUTDOWN_SECONDS = 8  # Docker kills after 10
_KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, or they would reuse a closed one
_SWITCH_SECONDS = 0.0002


def run(app: ASGIApp, listener: socket.socket, expects_edits: bool) -> None:
    Thread(target=_stop_with_parent, daemon=True).start()
    # The loop lets go of the interpreter at every write, and by default would wait 5 ms to get it back
    # from a slow query's thread.
    sys.setswitchinterval(_SWITCH_SECONDS)
    if expects_edits:
        import_module("sagerec_index.live.database")  # or the first edit would wait for SQLAlchemy
    gc.freeze()  # a full collection would otherwise walk every imported object, for tens of milliseconds
    gc.enable()
    uvicorn.Server(_configuration(app)).run([listener])


def _configuration(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        workers=1,
        lifespan="on",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,  # a URL may list what a person has seen
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would keep the port from the next one."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
