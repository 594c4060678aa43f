"""What was read, merged and left out."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel

Kind = Literal["left out", "merged", "noted"]
EXAMPLES = 3
SHOWN_LENGTH = 100


class ExampleRow(BaseModel):
    place: str
    """A file and its line."""
    text: str


class Note(BaseModel):
    kind: Kind
    count: int
    what: str
    """What was counted, and why. It never holds a cell's text."""
    examples: list[ExampleRow] = []


class Input(BaseModel):
    """A table, or several with the same columns."""

    holds: str
    names: list[str]
    rows: int
    columns: dict[str, str] = {}
    """For each role, such as `user`, the column that was used."""
    unused: list[str] = []

    def lines(self) -> Iterator[str]:
        others = f" and {len(self.names) - 1:,} more" if len(self.names) > 1 else ""
        yield f"Read {self.holds} from {self.names[0]}{others}: {self.rows:,} rows"
        if self.columns:
            yield "    " + ", ".join(f"{role} = {name}" for role, name in self.columns.items())
        if self.unused:
            yield f"    not used: {shortened(', '.join(self.unused))}"


class SampleItem(BaseModel):
    id: str
    title: str
    year: int | None
    genres: list[str]
    tags: list[str]
    attributes: dict[str, Any]

    def line(self) -> str:
        facts = {
            "year": self.year,
            "genres": " | ".join(self.genres),
            "tags": " | ".join(self.tags),
            **self.attributes,
        }
        known = (
            f"{name} = {shortened(str(value), 60)}"
            for name, value in facts.items()
            if value not in (None, "")
        )
        return ", ".join([f"{self.id}: {shortened(self.title, 60) or 'no title'}", *known])


class Report(BaseModel):
    inputs: list[Input] = []
    rules: list[str] = []
    """How times, ratings and text were understood."""
    notes: list[Note] = []
    users: int = 0
    items: int = 0
    events: int = 0
    interactions: int = 0
    """Distinct pairs of a user and an item."""
    genre_count: int = 0
    genres: dict[str, int] = {}
    """The commonest, with their numbers of items."""
    attributes: dict[str, str] = {}
    """Each one's type."""
    sample_items: list[SampleItem] = []
    """The most taken items, as they were understood."""

    def add_rule(self, rule: str) -> None:
        if rule not in self.rules:
            self.rules.append(rule)

    def absorb(self, other: "Report") -> None:
        self.inputs += other.inputs
        self.rules += other.rules
        for note in other.notes:
            self.add_note(note)

    def add_input(self, new: Input) -> None:
        for known in self.inputs:
            if (known.holds, known.columns) == (new.holds, new.columns):
                known.names += new.names
                known.rows += new.rows
                return
        self.inputs.append(new)

    def add_note(self, new: Note) -> None:
        for known in self.notes:
            if known.what == new.what:
                known.count += new.count
                return
        if new.count:
            self.notes.append(new)

    def redacted(self) -> Self:
        """The same without example rows, which show what people took. This is the form for logs."""
        notes = [note.model_copy(update={"examples": []}) for note in self.notes]
        return self.model_copy(update={"notes": notes, "sample_items": []})

    def lines(self, examples: bool = True) -> list[str]:
        lines = [line for table in self.inputs for line in table.lines()] + self.rules
        for note in (self if examples else self.redacted()).notes:
            lines.append(f"{note.kind.capitalize()}, {note.what}: {note.count:,}")
            lines += [f"    {example.place}: {example.text}" for example in note.examples]
        if self.events > self.interactions:
            lines.append(f"Events that repeat a user and an item: {self.events - self.interactions:,}")
        if self.genres:
            common = ", ".join(f"{shortened(genre, 60)} ({count:,})" for genre, count in self.genres.items())
            lines.append(
                f"Genres: {self.genre_count:,}. The commonest, with their numbers of items: {common}."
            )
        if self.attributes:
            lines.append(
                f"Attributes: {', '.join(f'{name} ({kind})' for name, kind in self.attributes.items())}."
            )
        if examples and self.sample_items:
            lines += ["The most taken items:", *(f"    {item.line()}" for item in self.sample_items)]
        lines.append(f"Kept {self.interactions:,} interactions, {self.users:,} users, {self.items:,} items.")
        return [printable(line) for line in lines]


def shortened(text: str, length: int = SHOWN_LENGTH) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def printable(text: str) -> str:
    """Spells out control characters, so that a cell can't drive a terminal or forge a line of a log."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
