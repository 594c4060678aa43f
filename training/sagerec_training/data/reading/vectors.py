"""The user's own item vectors, such as those of product images."""

import numpy as np

from sagerec_index.schema.errors import DataError
from sagerec_index.version.arrays import Array
from sagerec_training.data.reading.catalogue import require_shared_ids
from sagerec_training.data.reading.source import Source
from sagerec_training.data.reading.table import Table

BLOCK_VALUES = 1 << 24


class VectorTable(Table):
    """An id, and either one column of lists or a column for each number."""

    def select(self, source: Source, positions: dict[str, int]) -> dict[str, str]:
        others = [at for at, name in enumerate(source.columns) if name and at != positions["item"]]
        if "vector" in positions or len(others) == 1:
            vector = f"#{positions.get('vector', others[0]) + 1}"
        else:
            cells = [f"number(#{at + 1})" if source.types[at] == "VARCHAR" else f"#{at + 1}" for at in others]
            vector = f"[{', '.join(f'try_cast({cell} as float)' for cell in cells)}]"
        return {"item": source.text(positions["item"]), "vector": f"try_cast({vector} as float[])"}

    def unused(self, source: Source, positions: dict[str, int]) -> list[str]:
        return super().unused(source, positions) if "vector" in positions else []

    def matrix(self, log: Table) -> Array:
        """The vectors in the order of the table `items`, with zeros for an item that has none."""
        require_shared_ids(self, log, "items")
        self.leave_out("item not in (from items)", "vectors of unknown items")
        width = self._width()
        matrix = np.zeros((self.database.count("items"), width), np.float32)
        step, end = BLOCK_VALUES // width, self.database.count(self.name)
        places = self.database.arrays(
            f"select n, items.rowid as row from {self.view} join items using (item)"
        )
        rows = np.full(end, -1)
        rows[places["n"]] = places["row"]
        for start in range(0, end, step):
            block = rows[start : start + step]
            values = self.database.arrays(f"""
                select unnest(list_resize(coalesce(vector, []), {width}, 0)) as value
                from {self.name} where rowid >= {start} and rowid < {start + step}""")["value"]
            matrix[block[block >= 0]] = values.reshape(-1, width)[block >= 0]
        return matrix

    def _width(self) -> int:
        (width,) = self.database.row(f"select coalesce(mode(len(vector)), 0) from {self.view}")
        unfit = "not ifnull(len(vector) = list_count(vector) and isfinite(list_sum(vector)), false)"
        problems = {
            "is not a list of finite numbers. Beside the id, give only numbers or one 'vector' column": unfit,
            f"doesn't have {width} numbers, as most do": f"len(vector) != {width}",
            "is given twice": f"n not in (select min(n) from {self.view} group by item)",
        }
        for problem, condition in problems.items():
            if self.database.count(f"{self.view} where {condition}"):
                raise DataError(f"{self.cite(condition, 'item')} has a vector that {problem}.")
        return int(width)
