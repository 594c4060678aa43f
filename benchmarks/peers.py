"""sagerec beside RecTools' SASRec and EASE and implicit's ALS: quality, and CPU seconds of training.

python -m benchmarks.peers DATA --python PYTHON [--only MODEL ...] [--epochs 20] [--untimed]

DATA is a folder with sequences.txt, which is scored as in benchmarks/people.py, or a log. A log's
last 5% are replayed: before each visit, every model is given the person's whole history and asked for items
that are new to them. Strangers are not asked, because only sagerec could answer them. A log
without times loses a fifth of its likes at random instead, and all models get only ids.
PYTHON belongs to an environment with RecTools, which needs an older NumPy than sagerec's.
"""

import argparse
import csv
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.people import Lists, Protocol
from benchmarks.replay import Log, cut
from benchmarks.training import cpu_seconds
from sagerec_index.query.recommender import Recommender
from sagerec_index.schema.events import LoggedEvent
from sagerec_index.schema.requests import RecommendQuery
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.read import read
from sagerec_training.run import pipeline
from sagerec_training.settings import TrainSettings

OURS = {"sagerec": TrainSettings(), "gcl4sr": TrainSettings(history_model="gcl4sr")}
PEERS = ["sasrec", "ease", "als"]
K = 10
TREND_STEPS = 200
HELD_SHARE = 0.2

Visits = list[tuple[int, int, list[int]]]
Results = Iterator[tuple[str, float, Lists]]
"""Each setting's name, CPU seconds and lists."""


def protocol_of(past: Dataset, visits: Visits) -> Protocol:
    """A question is named by its visit's number."""
    ids, users = past.item_ids, range(past.histories.user_count)
    train = {str(user): [ids[item] for item in past.histories.items[user].tolist()] for user in users}
    seen, asked, wanted = dict(train), {}, {}
    for number, (_, user, items) in enumerate(visits):
        history = seen[str(user)]
        new = [ids[item] for item in items if ids[item] not in history]
        if new and train[str(user)]:
            asked[str(number)], wanted[str(number)] = history, new
        seen[str(user)] = history + new
    return Protocol(train, asked, wanted, K, {})


def held_out(dataset: Dataset) -> Protocol:
    rng, ids, liked = np.random.default_rng(0), dataset.item_ids, dataset.histories.liked().items
    is_held, train, wanted = rng.random(len(liked.values)) < HELD_SHARE, {}, {}
    kept, held = liked.where(~is_held), liked.where(is_held)
    for user in np.flatnonzero(kept.lengths).tolist():
        train[str(user)] = [ids[item] for item in kept[user].tolist()]
        if len(held[user]):
            wanted[str(user)] = [ids[item] for item in held[user].tolist()]
    return Protocol(train, {}, wanted, K, {})


def replayed(past: Dataset, visits: Visits, protocol: Protocol, recommender: Recommender) -> Lists:
    recommender.people = log = Log()
    ids, found, position = past.item_ids, {}, 0
    for number, (moment, user, items) in enumerate(visits):
        name = past.user_ids[user]
        if str(number) in protocol.wanted:
            found[str(number)] = [
                ids[row] for row in recommender.rank(RecommendQuery(user_id=name, k=K)).rows
            ]
        events = [LoggedEvent(position := position + 1, name, ids[item], moment) for item in items]
        log.events[name] += events
        recommender.activity.add(events)
        if number % (1 + len(visits) // TREND_STEPS) == 0:
            recommender.advance()
    return found


def of_ours(name: str, dataset: Dataset, answer: Callable[[Recommender], Lists]) -> Results:
    with TemporaryDirectory() as folder:
        start = cpu_seconds() + time.process_time()
        draft = pipeline.build(dataset, OURS[name].model_copy(update={"device": "cpu"}), Path(folder))
        yield name, cpu_seconds() + time.process_time() - start, answer(draft.open())


def of_peer(name: str, protocol: Protocol, python: str, epochs: int) -> Results:
    asked = protocol.asked or {user: protocol.train[user] for user in protocol.wanted}
    questions, numbers = list(asked), dict[str, int]()
    with TemporaryDirectory() as folder:
        for file, lists in (("train.csv", protocol.train), ("asked.csv", asked)):
            rows = [
                (n, numbers.setdefault(i, len(numbers))) for n, own in enumerate(lists.values()) for i in own
            ]
            with Path(folder, file).open("w", newline="") as stream:
                csv.writer(stream).writerows([("user_id", "item_id"), *rows])
        ids = list(numbers)
        command = [python, "-P", str(Path(__file__).with_name("peer_models.py")), folder, name, str(epochs)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as peer:
            for result in map(json.loads, peer.stdout or ()):
                found = {questions[int(n)]: [ids[item] for item in own] for n, own in result["lists"].items()}
                yield result["name"], result["seconds"], found
    if peer.returncode:
        raise subprocess.CalledProcessError(peer.returncode, command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--items", help="a log's catalogue")
    parser.add_argument("--python", required=True)
    parser.add_argument("--only", nargs="*", choices=[*OURS, *PEERS], default=[*OURS, *PEERS])
    parser.add_argument("--epochs", type=int, default=20, help="of SASRec")
    parser.add_argument("--untimed", action="store_true", help="ignore a log's times")
    options = parser.parse_args()
    answer: Callable[[Recommender], Lists]
    is_log = not (options.data / "sequences.txt").exists()
    log = read(str(options.data), options.items, TrainSettings().data)[0] if is_log else None
    if log is None or options.untimed or not log.timed:
        protocol = Protocol.of(options.data) if log is None else held_out(log)
        dataset, answer = protocol.dataset(), partial(protocol.answers, ranker=True)
    else:
        dataset, visits = cut(log, 1)
        protocol = protocol_of(dataset, visits)
        answer = partial(replayed, dataset, visits, protocol)
    print("| Model | Recall@10 / NDCG@10 | CPU seconds |\n|---|---|---|")
    for name in options.only:
        results = (
            of_ours(name, dataset, answer)
            if name in OURS
            else of_peer(name, protocol, options.python, options.epochs)
        )
        for label, seconds, found in results:
            print(f"| {label} | {protocol.figures(found)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
