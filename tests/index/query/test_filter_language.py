"""Filters are evaluated on columns, with SQLite as the oracle."""

import json
import random
import sqlite3

import numpy as np
import pytest

from sagerec_index.query.filter_meaning import FilterMeaning
from sagerec_index.query.filter_syntax import FilterError, parse
from sagerec_index.version import columns as column_module
from sagerec_index.version.columns import COLUMN_TYPES, EVERY_ROW

TYPES = {
    "price": "number",
    "year": "number",
    "sale": "boolean",
    "brand": "text",
    "origin": "text",
    "countries": "list",
}
NUMBERS = [-3.5, 0.0, 0.1, 0.3, 1.0, 2.0, 2.5, 3.0, 7.0, 9.99, 1e9, 2.0**53, 1e300]
TEXTS = ["", "A", "a", "ab", "DE", "FR", "O'Neil", "é", "z", "中", "🎬", "\uffff", "and", "x y"]
SIGNS = ["=", "!=", "<", "<=", ">", ">="]


def random_value(rng, kind, share=1.0):
    """Only the first `share` of the possible values occur."""
    if rng.random() < 0.2:
        return None
    numbers, texts = (values[::2] if share < 1 else values for values in (NUMBERS, TEXTS))
    if kind == "list":
        return rng.sample(texts, rng.randrange(4))
    return rng.choice({"number": numbers, "boolean": [True, False], "text": texts}[kind])


class RandomFilters:
    """Gives each filter in our language and in SQL, where `seed` is a joined row."""

    def __init__(self, rng):
        self.rng = rng

    def literal(self, kind):
        value = self.rng.choice({"number": NUMBERS, "boolean": ["true", "FALSE"], "text": TEXTS}[kind])
        return ("'{}'".format(value.replace("'", "''")) if kind == "text" else str(value),) * 2

    def name(self, kind, seed=0.3):
        name = self.rng.choice([name for name, own in TYPES.items() if own == kind])
        return (f"seed.{name}",) * 2 if self.rng.random() < seed else (name, f"item.{name}")

    def operand(self, kind, literal):
        if self.rng.random() < literal:
            return self.literal(kind)
        name = self.name(kind)
        if kind == "number" and self.rng.random() < 0.3:
            form = self.rng.choice(["1.5 * {}", "{} * 3", "(-0.5 * {})"])
            return tuple(map(form.format, name))
        return name

    def test(self):
        rng, kind = self.rng, self.rng.choice(["number", "number", "text", "text", "boolean"])
        negation, left = rng.choice(["", "not "]), self.operand(kind, 0.15)
        form = rng.choice(["compare", "compare", "one of", "null", "list", "flag"])
        if form == "compare":
            return self.joined("{} " + rng.choice(SIGNS) + " {}", left, self.operand(kind, 0.6))
        if form == "one of":
            values = [self.operand(kind, 0.93) for _ in range(rng.choice([1, 2, 3, 20]))]
            return self.joined("{} " + negation + f"in ({', '.join(['{}'] * len(values))})", left, *values)
        if form == "null":
            return self.joined("{} is " + negation + "null", self.name(rng.choice([kind, "list"])))
        if form == "flag":
            return self.name("boolean")
        (text, sql_text), (listed, sql_list) = self.operand("text", 0.6), self.name("list")
        found = f"{sql_text} {negation}in (select value from json_each({sql_list}))"
        return (
            f"{text} {negation}in {listed}",
            f"iif({sql_list} is null or {sql_text} is null, null, {found})",
        )

    def filter(self, depth=2):
        if not depth or self.rng.random() < 0.2:
            return self.test()
        form = self.rng.choice(["{} and {}", "{} OR {}", "not {}", "not ({})", "({} or {}) and {}"])
        return self.joined(form, *(self.filter(depth - 1) for _ in range(form.count("{}"))))

    @staticmethod
    def joined(form, *parts):
        return tuple(form.format(*spellings) for spellings in zip(*parts, strict=True))


def oracle_of(items):
    database = sqlite3.connect(":memory:")
    database.execute(f"create table items (row, {', '.join(TYPES)})")
    rows = [
        [n, *(json.dumps(v) if isinstance(v, list) else v for v in item.values())]
        for n, item in enumerate(items)
    ]
    database.executemany(f"insert into items values (?{', ?' * len(TYPES)})", rows)

    def admitted(sql, seed):
        query = f"select item.row from items item, items seed where seed.row = ? and ({sql}) order by 1"
        return [row for (row,) in database.execute(query, [seed])]

    return admitted


def columns_of(items):
    return {name: COLUMN_TYPES[kind].of([item[name] for item in items]) for name, kind in TYPES.items()}


@pytest.mark.parametrize("state", ["stored", "few bounds", "changed"])
def test_random_filters_admit_what_sqlite_admits(state, monkeypatch, tmp_path):
    rng = random.Random(state)
    if state == "few bounds":
        monkeypatch.setattr(column_module, "_MAX_BOUNDS", 4)
    share = 0.5 if state == "changed" else 1
    items = [{name: random_value(rng, kind, share) for name, kind in TYPES.items()} for _ in range(60)]
    for name, column in columns_of(items).items():
        column.save(tmp_path, name)
    columns = {name: COLUMN_TYPES[kind].load(tmp_path, name) for name, kind in TYPES.items()}
    if state == "changed":
        items += [dict.fromkeys(TYPES) for _ in range(20)]
        columns = {name: column.copy(len(items)) for name, column in columns.items()}
        for name in rng.choices(list(TYPES), k=150):
            rows = rng.sample(range(len(items)), 8)
            for row in rows:
                items[row][name] = random_value(rng, TYPES[name])
            columns[name].write(np.array(rows), [items[row][name] for row in rows])
    assert [{name: columns[name][row] for name in TYPES} for row in range(len(items))] == items

    oracle, filters, sizes = oracle_of(items), RandomFilters(rng), set()
    for _ in range(500):
        (text, sql), seed = filters.filter(), rng.randrange(len(items))
        condition, expected = FilterMeaning(columns, seed, str).of(parse(text)), oracle(sql, seed)
        assert np.flatnonzero(condition.holds(columns, EVERY_ROW)).tolist() == expected, text
        some = np.array(rng.sample(range(len(items)), 10))
        assert condition.holds(columns, some).tolist() == np.isin(some, expected).tolist(), text
        sizes.add(len(expected))
    assert len(sizes) > 40


def test_a_column_takes_more_strings_than_its_codes_had_room_for():
    for kind, wrap in (("text", str), ("list", lambda text: [text])):
        column, values = COLUMN_TYPES[kind].of([wrap("a")]).copy(300), [wrap(f"v{n}") for n in range(300)]
        column.write(np.arange(300), values)
        assert [column[row] for row in range(300)] == values


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("prise < 3", 1, "unknown name 'prise'. The names are: price, year"),
        ('brand = "Acme"', 9, "single quotes"),
        ("price < 'cheap'", 7, "compares a number with text"),
        ("brand in ('a', 3)", 16, "compares text with a number"),
        ("sale = 1", 6, "compares true or false with a number"),
        ("countries = 'DE'", 11, "a list can't be compared"),
        ("'DE' in brand", 9, "needs a list"),
        ("3 in countries", 1, "a list holds text"),
        ("price", 1, "needs a comparison"),
        ("price < 2 * brand", 13, "only numbers multiply"),
        ("price * year > 1", 1, "only by a number"),
        ("price < seed.price", 9, "has no `item_id`"),
        ("(price < 3) = true", 8, "found a condition"),
        ("price <", 8, "ends where a name, a value or an opening bracket should follow"),
        ("(price < 3", 11, "a closing bracket"),
        ("price == 3", 8, "found `=`"),
        ("price = null", 9, "`is null`"),
        ("brand = 'Acme", 9, "no closing quote"),
        ("sale && sale", 6, "write `and`"),
        ("price < 1e999", 9, "too large"),
        ("price < 3; drop table items", 10, "unexpected ';'"),
        ("__import__('os')", 11, "found `(`"),
        ("not " * 900 + "sale", 3517, "at most 20 levels"),
        (" or ".join(["sale"] * 101), 1, "at most 100 comparisons"),
    ],
)
def test_an_error_names_its_place(text, place, words):
    with pytest.raises(FilterError) as refusal:
        FilterMeaning(columns_of([]), None, str).of(parse(text))
    assert str(refusal.value).startswith(f"at character {place}: ")
    assert words in str(refusal.value)


def test_names_may_be_quoted_or_start_like_a_keyword():
    names = ["Unit Price", "in", "notes", "android", "seed", "größe", "year"]
    columns = {name: COLUMN_TYPES["number"].of([1, 2]) for name in names}
    text = (
        '"unit price" = 2 AND "in" = 2 and notes = 2 and android > seed.android and seed = 2 and Größe <> 1'
    )
    condition = FilterMeaning(columns, 0, str).of(parse("(" * 1000 + text + ")" * 1000))
    assert condition.holds(columns, EVERY_ROW).tolist() == [False, True]
