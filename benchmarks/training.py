"""Time and peak memory of `sagerec train`, from files to a published version.

python -m benchmarks.training [--data PATH ...] [--sizes ITEMS:INTERACTIONS ...] [OPTIONS OF TRAIN]
"""

import argparse
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import psutil

from benchmarks.reading import in_new_process
from sagerec_training.data.reading.database import literal

SAGEREC = [sys.executable, "-m", "sagerec"]


def write_tables(folder: Path, items: int, interactions: int) -> list[str]:
    """Clusters of 200 items. A user comes twice in a year, and takes 25 items, most from one cluster."""
    clusters, log, catalogue = max(1, items // 200), folder / "interactions.csv", folder / "items.csv"
    duckdb.sql(f"""
        set enable_progress_bar = false;
        create macro draw(n, salt) as hash(n, salt) % 1000000 / 1e6;
        copy (
            select range // 50 as user_id,
                1600000000 + hash(range // 25, 4) % (365 * 86400) + range % 25 * 60 as timestamp,
                floor(200 * pow(draw(range, 1), 2))::int * {clusters}
                + hash(if(draw(range, 2) < 0.8, range // 25, -range)) % {clusters} as item_id
            from range({interactions})
        ) to {literal(log)};
        copy (
            select range as item_id,
                concat_ws(' ', translate((hash(range, 1) % 20000)::text, '0123456789', 'aeioubdklm'),
                    translate((range % {clusters})::text, '0123456789', 'aeiounprtv'),
                    format('({{}})', 1950 + hash(range, 2) % 75)) as title,
                format('g{{}}|g{{}}', range % {clusters} % 20, hash(range, 3) % 20) as genres
            from range({items})
        ) to {literal(catalogue)}""")
    return [str(log), "--items", str(catalogue)]


def measure(name: str, arguments: list[str]) -> None:
    """Memory is the most that the command and its training process held together."""
    peak, start, cpu = 0, time.perf_counter(), cpu_seconds()
    with TemporaryDirectory() as store:
        process = psutil.Popen([*SAGEREC, "train", *arguments, "--store", store], stdout=sys.stderr)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(True))))
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    seconds = time.perf_counter() - start
    print(f"| {name} | {seconds:.0f} | {cpu_seconds() - cpu:.0f} | {peak / 2**30:.2f} |", flush=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    parser.add_argument("--sizes", nargs="*", default=[], metavar="ITEMS:INTERACTIONS")
    options, train_options = parser.parse_known_args()
    print("| Data | Seconds | CPU seconds | Peak GiB |\n|---|---|---|---|")
    for path in options.data:
        measure(path.name, [str(path), *train_options])
    for size in options.sizes:
        items, interactions = (int(float(number)) for number in size.split(":"))
        with TemporaryDirectory() as folder:
            tables = in_new_process(write_tables, Path(folder), items, interactions)
            measure(f"{items:,} items, {interactions:,} interactions", [*tables, *train_options])


if __name__ == "__main__":
    main()
