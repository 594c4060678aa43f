"""How long title search takes, and how often it finds the item meant, on a made-up catalogue.

python -m benchmarks.search [--items 1000000] [--queries 300]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests import planted

LETTERS = "etaoinshrdlcumwfgypbvkjxqz"
SMALL_WORDS = ["the", "of", "and", "a", "in", "with", "for", "2", "ii"]


def made_up_titles(size: int, rng: np.random.Generator) -> list[str]:
    """Two to seven words and a year. Letters and words follow Zipf's law, as English does."""
    odds = 1 / np.arange(3, len(LETTERS) + 3)
    letters = rng.choice(list(LETTERS), (size // 3, 11), p=odds / odds.sum()).tolist()
    lengths = rng.integers(3, 12, len(letters)).tolist()
    words = SMALL_WORDS + ["".join(own[:length]) for own, length in zip(letters, lengths, strict=True)]
    odds = 1 / np.arange(2, len(words) + 2)
    picks = rng.choice(len(words), (size, 7), p=odds / odds.sum()).tolist()
    shapes = zip(
        picks, rng.integers(2, 8, size).tolist(), rng.integers(1920, 2026, size).tolist(), strict=True
    )
    return [f"{' '.join(words[n] for n in own[:length])} ({year})" for own, length, year in shapes]


def with_typo(name: str) -> str:
    """Swaps two letters of the longest word."""
    word = max(name.split(), key=len)
    return name.replace(word, word[0] + word[2:3] + word[1:2] + word[3:], 1)


TYPED: dict[str, Callable[[str, str], str]] = {
    "whole title": lambda id, name: name,
    "with a typo": lambda id, name: with_typo(name),
    "two words joined": lambda id, name: name.replace(" ", "", 1),
    "first 8 characters": lambda id, name: name[:8],
    "first character": lambda id, name: name[0],
    "end of the id": lambda id, name: id[-7:],
    "nothing": lambda id, name: "",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=300)
    arguments = parser.parse_args()
    rng, size = np.random.default_rng(0), arguments.items
    titles = made_up_titles(size, rng)
    ids = [f"SKU-{n:07}{'ABC'[n % 3]}" for n in rng.choice(10 * size, size, replace=False).tolist()]
    with TemporaryDirectory() as folder:
        events = [
            (f"u{n // 10}", ids[item], n) for n, item in enumerate((rng.zipf(1.1, size) % size).tolist())
        ]
        items = [(id, title, ()) for id, title in zip(ids, titles, strict=True)]
        data = planted.dataset(items, events)  # type: ignore[no-untyped-call]
        search = planted.draft(Path(folder), data, index_kind="exact").open().search  # type: ignore[no-untyped-call]
        print(f"{size:,} items, CPU time for the first 10\n")
        print("| Typed | Median, ms | 99th percentile, ms | In the first three |\n|---|---|---|---|")
        for kind, typed in TYPED.items():
            times, found = [], []
            for n in rng.integers(size, size=arguments.queries).tolist():
                text, start = typed(ids[n], titles[n][: -len(" (2001)")]), time.process_time()
                results = search(text, 10)
                times.append(1000 * (time.process_time() - start))
                found.append(ids[n] in [item.id for item in results[:3]])
            median, tail = np.percentile(times, [50, 99])
            print(f"| {kind} | {median:.1f} | {tail:.1f} | {np.mean(found):.0%} |")


if __name__ == "__main__":
    main()
