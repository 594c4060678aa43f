"""The three queries. These models validate every request, whichever interface it came through."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from sagerec_index.schema.base import Strict

MAX_RESULTS = 1000
MAX_IDS = 10_000
MAX_GENRES = 10_000
MAX_ID_LENGTH = 512
DEFAULT_LIKENESS = 0.5


def _spell_integer(value: object) -> object:
    return str(value) if type(value) is int else value


Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID_LENGTH),
    BeforeValidator(_spell_integer, json_schema_input_type=str | int),
]
IdList = Annotated[tuple[Id, ...], Field(max_length=MAX_IDS, fail_fast=True)]
Genre = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)]
GenreList = Annotated[tuple[Genre, ...], Field(max_length=MAX_GENRES, fail_fast=True)]
Weight = Annotated[float, Field(ge=0, le=1e6, strict=True)]
GenreMask = Annotated[
    GenreList
    | Annotated[dict[Genre, Weight], Field(max_length=MAX_GENRES)]
    | Annotated[tuple[Literal[0, 1], ...], Field(max_length=MAX_GENRES, fail_fast=True)],
    Field(description="Genre names, an object of name to weight, or a 0/1 vector in the order of /genres."),
]
Year = Annotated[int, Field(ge=0, le=9999)]


class Options(Strict):
    """What all three queries accept."""

    k: int = Field(10, ge=1, le=MAX_RESULTS)
    """How many items to return."""
    offset: int = Field(0, ge=0, lt=MAX_RESULTS)
    """How many items to skip. Pages are slices of one list."""
    genre: GenreList = ()
    """Only these genres. Where the query has no `genre_mask`, they are its mask too."""
    match: Literal["any", "all"] = "any"
    """Whether an item needs any or all of the genres."""
    not_genre: GenreList = ()
    """Never these genres."""
    year_from: Year | None = None
    """Only items of this year or later."""
    year_to: Year | None = None
    """Only items of this year or earlier."""
    strict: bool = True
    """When false, the mask only steers, and results may lie outside its genres."""
    exclude: IdList = ()
    """Never these ids."""
    among: IdList | None = None
    """Only these ids."""
    likeness: float = Field(DEFAULT_LIKENESS, ge=0, le=1)
    """0 ranks by what people take next, 1 by what is most alike."""
    diversity: float = Field(0, ge=0, le=1)
    """Spreads the list out."""
    explain: bool = False
    """Adds the evidence for each item."""

    @property
    def mask(self) -> GenreMask | None:
        return None

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.k + self.offset > MAX_RESULTS:
            raise ValueError(f"k and offset must add up to at most {MAX_RESULTS}")
        if self.year_from is not None and self.year_to is not None and self.year_from > self.year_to:
            raise ValueError("year_from must not be later than year_to")
        return self


class SimilarQuery(Options):
    """Items like one item."""

    movie_id: Id


class ContextQuery(SimilarQuery):
    """Items like one item, seen through a genre mask."""

    genre_mask: GenreMask

    @property
    def mask(self) -> GenreMask:
        return self.genre_mask


class RecommendQuery(Options):
    """Items for a person."""

    user_id: Id | None = None
    """A user of the training data."""
    history: IdList = ()
    """What the person took, oldest first."""
    like: IdList = ()
    """Items to move towards."""
    unlike: IdList = ()
    """Items to move away from."""
    genre_mask: GenreMask | None = None

    @property
    def mask(self) -> GenreMask | None:
        return self.genre_mask


Query = SimilarQuery | ContextQuery | RecommendQuery
