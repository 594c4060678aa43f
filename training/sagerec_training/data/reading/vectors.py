"""The user's own item vectors, such as those of product images."""

from collections.abc import Sequence

import numpy as np

from sagerec_index.version.arrays import Array
from sagerec_training.data.reading import ids, stray_rows
from sagerec_training.data.reading.catalogue import require_shared_ids
from sagerec_training.data.reading.choosing import Chooser
from sagerec_training.data.reading.columns import ColumnRoles
from sagerec_training.data.reading.errors import ReadingError
from sagerec_training.data.reading.formats import Opener
from sagerec_training.data.reading.table import Table

BLOCK_VALUES = 1 << 24


class VectorChooser(Chooser):
    """An id, and either one column of lists or a column for each number."""

    def add_extras(self) -> None:
        if "item" not in self.choice.names:
            return
        columns, types = self.source.columns, self.source.types
        others = [at for at, name in enumerate(columns) if name and name != self.choice.names["item"]]
        if "vector" in self.choice.names:
            others = [columns.index(self.choice.names["vector"])]
        cells = [f"number(#{at + 1})" if types[at] == "VARCHAR" else f"#{at + 1}" for at in others]
        numbers = f"[{', '.join(f'try_cast({cell} as float)' for cell in cells)}]"
        self.choice.cells["vector"] = (
            f"try_cast({f'#{others[0] + 1}' if len(others) == 1 else numbers} as float[])"
        )
        if "vector" not in self.choice.names:
            self.choice.names["vector"] = (
                columns[others[0]] if len(others) == 1 else f"{len(others):,} columns"
            )
            self.fields = []  # None is unused.


def read_vectors(opener: Opener, roles: ColumnRoles, inputs: Sequence[object], log: Table) -> Array:
    """The vectors [items, width] in the order of the table `items`, with zeros for an item that has none."""
    table, database = Table(opener, roles, inputs, VectorChooser), opener.database
    ids.repair_ids(table, "item")
    stray_rows.leave_out_nameless(table)
    require_shared_ids(
        table.require_rows(), log, database.count(f"{table.view} semi join items using (item)")
    )
    table.leave_out("item not in (from items)", "unknown items")
    width = _width(table)
    matrix = np.zeros((database.count("items"), width), np.float32)
    places = database.arrays(f"select n, items.rowid as row from {table.view} join items using (item)")
    step, rows = BLOCK_VALUES // width, np.full(table.size, -1)
    rows[places["n"]] = places["row"]
    for start in range(0, table.size, step):
        block = rows[start : start + step]
        values = database.arrays(f"""
            select unnest(list_resize(coalesce(vector, []), {width}, 0)) as value
            from {table.name} where rowid >= {start} and rowid < {start + step}""")["value"]
        matrix[block[block >= 0]] = values.reshape(-1, width)[block >= 0]
    return matrix


def _width(table: Table) -> int:
    (width,) = table.database.row(f"select coalesce(mode(len(vector)), 0) from {table.view}")
    unfit = "not ifnull(len(vector) = list_count(vector) and isfinite(list_sum(vector)), false)"
    problems = {
        "is not a list of finite numbers. Beside the id, give only numbers or one 'vector' column": unfit,
        f"doesn't have {width} numbers, as most do": f"len(vector) != {width}",
        "is given twice": f"n not in (select min(n) from {table.view} group by item)",
    }
    for problem, condition in problems.items():
        if table.database.count(f"{table.view} where {condition}"):
            raise ReadingError(f"{table.cite(condition, 'item')} has a vector that {problem}.")
    return int(width)
