"""Time and peak memory of reading, on made-up logs of growing size or on your own data.

python -m benchmarks.reading [--millions 1 5 25] [--data PATH ...]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from sagerec_training.data.reading.database import literal
from sagerec_training.data.reading.read import read

TIMES = {
    "epoch": "seconds",
    "iso": "strftime(make_timestamp(seconds * 1000000), '%Y-%m-%dT%H:%M:%SZ')",
    "local": "strftime(make_timestamp(seconds * 1000000), '%d/%m/%Y %H:%M:%S')",
}


def write_log(path: Path, rows: int, times: str) -> None:
    """100 ratings for each user, with a few popular items and a long tail, in no order."""
    duckdb.sql(f"""
        set enable_progress_bar = false;
        copy (
            select hash(range, 1) % {rows // 100} as user_id,
                ({rows // 100} * pow(hash(range, 2) % 1000000 / 1e6, 2))::int as item_id,
                (1 + hash(range, 3) % 10) / 2 as rating, {TIMES[times]} as timestamp
            from (select range, (1.5e9 + hash(range, 4) % 100000000)::bigint as seconds from range({rows}))
        ) to {literal(path)}""")


def measure(path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    _, report = read(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return f"| {path.name} | {report.inputs[0].rows:,} | {wall:.1f} | {cpu:.1f} | {peak:.2f} |"


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="*", default=[1, 5, 25])
    parser.add_argument("--times", choices=TIMES, default="epoch")
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    print("| Data | Rows | Seconds | CPU seconds | Peak GiB |\n|---|---|---|---|---|")
    for path in options.data:
        print(in_new_process(measure, path), flush=True)
    for millions in options.millions:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"{options.times}-{millions:g}m.csv")
            in_new_process(write_log, path, int(millions * 1e6), options.times)
            print(in_new_process(measure, path), flush=True)


if __name__ == "__main__":
    main()
