"""From the user's tables to a `Dataset`."""

from pathlib import Path
from typing import Any

import duckdb

from sagerec_training.dataset import Dataset, ItemTable
from sagerec_training.tables.report import Report
from sagerec_training.tables.settings import DataSettings

Data = Any


def read(
    data: Data, items: Data | None = None, settings: DataSettings = DataSettings()
) -> tuple[Dataset, Report]:
    db, path = duckdb.connect(), Path(data)
    options = "all_varchar=true, header=true"
    if path.is_dir():
        suffix = "csv" if (path / "ratings.csv").exists() else "dat"
        path, items = path / f"ratings.{suffix}", path / f"movies.{suffix}"
        if suffix == "dat":
            options = "all_varchar=true, header=false, delim='::', quote='', encoding='latin-1'"
    db.execute(f"create table log as from read_csv(?, {options})", [str(path)])
    width = len(db.table("log").columns)
    time, weight = f"#{width}::bigint * 1000" if width > 2 else "0", "#3::float >= 3" if width > 3 else "true"
    db.execute(f"create table events as select #1 u, #2 i, {time} t, {weight} w from log")
    rows = db.execute(f"from read_csv(?, {options})", [str(items)]).fetchall() if items else []
    known = {row[0]: row for row in rows}
    ids = sorted({*known, *(row[0] for row in db.sql("select distinct i from events").fetchall())})
    users = [row[0] for row in db.sql("select distinct u from events order by u").fetchall()]
    db.execute("create table ids as select unnest($1) i, unnest(range(len($1))) item", [ids])
    db.execute("create table us as select unnest($1) u, unnest(range(len($1))) who", [users])
    pairs = db.sql(
        "select who, item, min(t) t, max(w) w from events join ids using (i) join us using (u) group by all"
    ).fetchnumpy()
    rows = [known.get(id, (id, "", "")) for id in ids]
    genres = [[g for g in (row[2] or "").split("|") if g and g != "(no genres listed)"] for row in rows]
    table = ItemTable([row[1] or "" for row in rows], genres, [[] for _ in ids], [""] * len(ids))
    dataset = Dataset.of(
        users,
        ids,
        table,
        users=pairs["who"],
        taken=pairs["item"],
        times=pairs["t"] if width > 2 else None,
        weights=pairs["w"],
    )
    return dataset, Report(users=len(users), items=len(ids), interactions=len(pairs["who"]))
