"""Lists that no cache has seen: for people and items over HTTP on one core, and for people in an export.

python -m benchmarks.uncached STORE [--seconds 3] [--export]

Each request asks about another user or item, so the store needs some thousands of each. The export runs
on every core.
"""

import argparse
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import sagerec
from benchmarks import traffic
from tests import stores

_CONNECTIONS, _MAX_ASKED = 32, 30_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--export", action="store_true")
    options = parser.parse_args()
    version = stores.at(options.store).open().version
    users, items = (islice(ids, _MAX_ASKED) for ids in (version.interactions.ids, version.catalogue.ids))
    loads = {
        "/recommend": [("/recommend", {"user_id": id}) for id in users],
        "/similar": [(f"/similar/{quote(id, safe='')}", None) for id in items],
    }
    variables = {"SAGEREC_STORE": options.store, "SAGEREC_ADMIN_KEY": traffic.KEY}
    with traffic.running([sys.executable, "-m", "sagerec", "serve"], "/readyz", variables) as server:
        for name, requests in loads.items():
            seconds = options.seconds if len(requests) == _MAX_ASKED else 1
            print(f"| {name} | {traffic.replay(server, requests, seconds, _CONNECTIONS, False).rate:,.0f} |")
    if options.export:
        with TemporaryDirectory() as folder:
            store, start = sagerec.open_store(options.store), time.perf_counter()
            store.export_recommendations(Path(folder, "lists.csv"))
            print(f"| export | {len(version.interactions.ids) / (time.perf_counter() - start):,.0f} |")


if __name__ == "__main__":
    main()
