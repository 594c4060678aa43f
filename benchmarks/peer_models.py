"""Trains one of the models that benchmarks/peers.py compares with. It runs in RecTools' own environment.

python benchmarks/peer_models.py FOLDER MODEL EPOCHS

FOLDER holds train.csv and asked.csv, whose users are the questions, each with its history. For each
setting tried, a line of JSON gives its name, its CPU seconds of training and each question's items.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from rectools.dataset import Dataset, IdMap, Interactions
from rectools.models import EASEModel, SASRecModel

K = 10
NOBODY = -1
EPOCHS_AT_ONCE = 5

Trials = Iterator[tuple[str, float, dict[int, list[int]]]]


def cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def lists_of(model: Any, asked: Dataset) -> dict[int, list[int]]:
    found = model.recommend(
        asked.user_id_map.external_ids, asked, K, filter_viewed=True, on_unsupported_targets="ignore"
    )
    return dict(found.groupby("user_id")["item_id"].agg(list).items())


def sasrec(train: Dataset, asked: Dataset, epochs: int) -> Trials:
    """With a full softmax, and sizes that are usual on Amazon's data. It takes any GPU.

    Padding costs it as much as items do, so it reads no more than most histories hold.
    """
    length = min(50, int(train.interactions.df["user_id"].value_counts().quantile(0.95)))
    model = SASRecModel(n_factors=64, n_heads=2, dropout_rate=0.3, session_max_len=length, lr=0.003)
    seconds = 0.0
    for done in range(0, epochs, EPOCHS_AT_ONCE):
        more = min(EPOCHS_AT_ONCE, epochs - done)
        seconds += cpu_seconds(model.fit_partial, train, more, more)
        yield f"SASRec, {done + more} epochs", seconds, lists_of(model, asked)


def ease(train: Dataset, asked: Dataset, _: int) -> Trials:
    for penalty in (100, 300, 1000):
        model = EASEModel(penalty, recommend_use_gpu_ranking=False)
        seconds = cpu_seconds(model.fit, train)
        yield f"EASE, penalty {penalty}", seconds, lists_of(model, asked)
        # RecTools scores with the transpose of the paper's weights, which is often worse.
        model.weight = np.ascontiguousarray(model.weight.T)
        yield f"EASE as published, penalty {penalty}", seconds, lists_of(model, asked)


def als(train: Dataset, asked: Dataset, _: int) -> Trials:
    histories, users = asked.get_user_item_matrix(), asked.user_id_map.external_ids
    for factors, alpha in ((64, 1), (64, 20), (128, 20)):
        model = AlternatingLeastSquares(factors, 10, alpha, num_threads=1, random_state=0)
        seconds = cpu_seconds(model.fit, train.get_user_item_matrix(), False)
        rows, _ = model.recommend(np.arange(len(users)), histories, K, recalculate_user=True)
        items = train.item_id_map.external_ids[rows]
        yield f"ALS, {factors} factors, alpha {alpha}", seconds, dict(zip(users, items.tolist(), strict=True))


def read(file: Path, items: IdMap | None = None) -> Dataset:
    """A history's unknown items are left out."""
    rows = pd.read_csv(file).assign(weight=1.0, datetime=lambda rows: pd.to_datetime(rows.index, unit="s"))
    if items:  # RecTools' matrices end at the last item that someone took
        rows = pd.concat(
            [rows, rows[:1].assign(user_id=NOBODY, item_id=items.external_ids[-1])], ignore_index=True
        )
    items = items or IdMap.from_values(rows["item_id"])
    rows = rows[rows["item_id"].isin(items.external_ids)]
    users = IdMap.from_values(rows["user_id"])
    return Dataset(users, items, Interactions.from_raw(rows, users, items))


def main(folder: str, model: str, epochs: str) -> None:
    results = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    train = read(Path(folder, "train.csv"))
    asked = read(Path(folder, "asked.csv"), train.item_id_map)
    for name, seconds, lists in {"sasrec": sasrec, "ease": ease, "als": als}[model](
        train, asked, int(epochs)
    ):
        found = {
            int(question): list(map(int, items)) for question, items in lists.items() if question != NOBODY
        }
        print(json.dumps({"name": name, "seconds": seconds, "lists": found}), file=results, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
