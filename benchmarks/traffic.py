"""Starts a server on loopback, and replays requests against it with wrk."""

import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import orjson

HOST = "127.0.0.1"
KEY = "the-key-of-a-benchmark"
"""Sent with every POST."""
_START_SECONDS = 120
_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
    for line in io.lines(arguments[1]) do
        local path, body = line:match("^(%S+) ?(.*)$")
        local json = {["Content-Type"] = "application/json", Authorization = "Bearer " .. arguments[2]}
        table.insert(requests, body == "" and wrk.format("GET", path) or wrk.format("POST", path, json, body))
    end
end
function request()
    sent = sent + 1
    return requests[sent % #requests + 1]
end
function done(summary, latency)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    print(summary.requests, summary.duration, latency:percentile(99), failed)
end
"""

Request = tuple[str, object]
"""A path, and a body to post or None."""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float


@dataclass(frozen=True)
class Speed:
    rate: float
    p99_ms: float


@contextmanager
def running(
    command: Sequence[object], ready_path: str, environment: Mapping[str, str] = {}, one_core: bool = True
) -> Iterator[Server]:
    """Adds `--host` and `--port` to the command. With `one_core`, it runs on a core that wrk leaves."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    words = [*(_pinned(0) if one_core else ()), *map(str, command), "--host", HOST, "--port", str(port)]
    with httpx.Client(base_url=(url := f"http://{HOST}:{port}"), trust_env=False) as client:
        started = time.monotonic()
        process = subprocess.Popen(
            words, env={**os.environ, **environment}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            while not _is_ready(client, ready_path):
                if process.poll() is not None or time.monotonic() > started + _START_SECONDS:
                    raise SystemExit(f"didn't start: {' '.join(words)}")
                time.sleep(0.02)
            yield Server(url, process.pid, time.monotonic() - started)
        finally:
            process.terminate()
            process.wait()


def replay(
    server: Server, requests: Iterable[Request], seconds: int, connections: int = 8, may_repeat: bool = False
) -> Speed:
    """Sends the requests in turn. Unless they may repeat, they must outlast the run."""
    lines = [path.encode() + b" " + (b"" if body is None else orjson.dumps(body)) for path, body in requests]
    with TemporaryDirectory() as folder:
        script, listing = Path(folder, "replay.lua"), Path(folder, "requests")
        script.write_text(_SCRIPT)
        listing.write_bytes(b"\n".join(lines))
        load = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout=60s",
            "-s",
            str(script),
            server.url,
        ]
        report = subprocess.check_output([*_pinned(-1), *load, "--", str(listing), KEY], text=True)
    sent, microseconds, p99, failed = map(float, report.split()[-4:])
    if failed or (sent >= len(lines) and not may_repeat):
        raise SystemExit(f"{report}{failed:.0f} requests failed, and {sent:.0f} of {len(lines)} were sent")
    return Speed(1e6 * sent / microseconds, p99 / 1000)


def _pinned(place: int) -> list[str]:
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[place])]


def _is_ready(client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False
