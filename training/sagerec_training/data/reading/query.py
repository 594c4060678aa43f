"""Runs the user's own SELECT over the files as parsed."""

from collections.abc import Iterable

import duckdb

from sagerec_training.data.reading.columns import ColumnRoles, looks_like_id
from sagerec_training.data.reading.database import Workspace, identifier, literal
from sagerec_training.data.reading.errors import ReadingError, explaining, private
from sagerec_training.data.reading.report import Input, Report, shortened
from sagerec_training.data.reading.source import Source


def run_query(roles: ColumnRoles, sources: Iterable[Source], database: Workspace, report: Report) -> Source:
    option = "--query" if roles.holds == "interactions" else "--items-query"
    tables = [_stage(source, database, report, option) for source in sources]
    if not tables:
        raise ReadingError(f"{option} has nothing to select from: the files are empty.")
    parsed, result = (
        f"({' union all by name '.join(f'from {t}' for t in tables)})",
        database.new_name("result"),
    )
    types = {name: kind for name, kind, *_ in database.rows(f"describe from {parsed}")}
    try:
        statements = database.connection.extract_statements(roles.query or "")
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ReadingError(f"{option} takes one SELECT, as in: select * from data where quantity > 0")
        typed = ", ".join(
            f"{_typed(name, kind, parsed, database)} as {identifier(name)}" for name, kind in types.items()
        )
        create = f"create table {result} as {statements[0].query}"
        try:
            database.run(f"create or replace view data as select {typed} from {parsed}")
            database.run(create)
        except (duckdb.BinderException, duckdb.ConversionException) as error:
            # A query may just as well treat a column of digits as text.
            database.run(f"create or replace view data as from {parsed}")
            try:
                database.run(create)
            except duckdb.Error:
                raise error from None
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        is_about_sql = isinstance(
            error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException
        )
        cause, columns = cause if is_about_sql else private(cause), roles.listed(list(types))
        raise ReadingError(f"{option} failed: {cause} The columns of data are: {columns}.") from None
    for table in tables:
        database.run(f"drop table {table}")
    return Source.of_scan(f"the result of {option}", result, database)


def _stage(source: Source, database: Workspace, report: Report, option: str) -> str:
    cells: dict[str, tuple[str, str]] = {}
    for at, (name, kind) in enumerate(zip(source.columns, source.types, strict=True)):
        name = name if name and name.casefold() not in cells else f"{name}_{at + 1}"
        cells[name.casefold()] = name, source.text(at) if kind == "VARCHAR" else f"#{at + 1}"
    for name, value in source.partitions.items():
        cells.setdefault(name.casefold(), (name, f"cell({literal(value)})"))
    select = ", ".join(f"{sql} as {identifier(name)}" for name, sql in cells.values())
    table = database.new_name("parsed")
    with explaining(source.name):
        rows = source.copy(
            database, lambda scan: f"create or replace table {table} as select {select} from {scan}", report
        )
    report.add_input(Input(holds=f"data for {option}", names=[shortened(source.name, 300)], rows=rows))
    return table


def _typed(name: str, kind: str, table: str, database: Workspace) -> str:
    """SQL that makes text a number, a list or a struct, where all of it is one and nothing gets lost."""
    column = identifier(name)
    if kind != "VARCHAR":
        return column
    is_whole, is_decimal, is_nested = database.row(rf"""
        select bool_and(regexp_full_match({column}, '0|-?[1-9]\d{{0,17}}')),
            bool_and(regexp_full_match({column}, '-?(0|[1-9]\d*)(\.\d+)?') and strlen({column}) < 17),
            bool_and({column}[1] in ('[', '{{') and json_valid({column}))
        from {table}""")
    if is_nested:
        (structure,) = database.row(f"select json_group_structure({column}::json) from {table}")
        return f"from_json({column}, {literal(structure)})"
    if is_whole:
        return f"{column}::bigint"
    return f"{column}::double" if is_decimal and not looks_like_id(name) else column
