"""Turns pip's installation report into the lock file. `make lock` runs it."""

import json
import re
import sys
from pathlib import Path

HEADER = "# Written by `make lock`. Install with: pip install --constraint requirements.lock .\n"
# torch pins its own CUDA libraries, which differ by build and platform.
UNPINNED = re.compile(r"sagerec$|nvidia-|cuda-|triton$")
MARKERS = {"dgl": "; python_version == '3.11'", "uvloop": "; sys_platform != 'win32'"}

report, lock = map(Path, sys.argv[1:])
versions = {
    re.sub(r"[_.]", "-", package["metadata"]["name"].lower()): package["metadata"]["version"]
    for package in json.loads(report.read_bytes())["install"]
}
pins = [
    f"{name}=={version.partition('+')[0]}{MARKERS.get(name, '')}\n"
    for name, version in sorted(versions.items())
    if not UNPINNED.match(name)
]
lock.write_text(HEADER + "".join(pins))
