"""The queries. These models validate every request, whichever interface it came through."""

from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BeforeValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    model_validator,
)

from sagerec_index.schema.base import Strict

MAX_RESULTS = 1000
MAX_IDS = 10_000
MAX_GENRES = 10_000
MAX_ID_LENGTH = 512
MAX_FILTER_LENGTH = 4000
MAX_RULES = 5
DEFAULT_LIKENESS = 0.5


def spell_integer(value: object) -> object:
    if type(value) is str or isinstance(value, bool) or not isinstance(value, Integral):
        return value
    return str(value)


def _form_of_mask(mask: Any) -> str | None:
    """Only the one form is checked, and none past the limit, so that a refusal costs little."""
    if isinstance(mask, str) or not hasattr(mask, "__len__") or len(mask) > MAX_GENRES:
        return None
    if isinstance(mask, dict):
        return "weights"
    return "names" if isinstance(next(iter(mask), ""), str) else "vector"


MASK_FORMS = (
    "Give a list of genre names, an object of name to weight (0 to 1e6), "
    f"or a 0/1 vector in the order of /genres, with at most {MAX_GENRES} entries"
)

Id = Annotated[
    str,
    StringConstraints(min_length=1, max_length=MAX_ID_LENGTH),
    BeforeValidator(spell_integer, json_schema_input_type=str | int),
]
IdList = Annotated[tuple[Id, ...], Field(max_length=MAX_IDS, fail_fast=True)]
Genre = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH)]
GenreList = Annotated[tuple[Genre, ...], Field(max_length=MAX_GENRES, fail_fast=True)]
Weight = Annotated[float, Field(ge=0, le=1e6, strict=True)]
GenreMask = Annotated[
    Annotated[GenreList, Tag("names")]
    | Annotated[dict[Genre, Weight], Field(max_length=MAX_GENRES, fail_fast=True), Tag("weights")]
    | Annotated[tuple[Literal[0, 1], ...], Field(max_length=MAX_GENRES, fail_fast=True), Tag("vector")],
    Discriminator(_form_of_mask, custom_error_type="genre_mask", custom_error_message=MASK_FORMS),
    Field(description="Genre names, an object of name to weight, or a 0/1 vector in the order of /genres."),
]
Year = Annotated[int, Field(ge=0, le=9999)]
Expression = Annotated[str, StringConstraints(max_length=MAX_FILTER_LENGTH)]


class Boost(Strict):
    filter: Expression
    factor: float = Field(gt=0, le=1e6)
    """Multiplies the odds of the items that pass the filter. Under 1, it buries them."""


class Options(Strict):
    """What every query accepts."""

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
    filter: Expression | None = None
    """Only items for which this holds, such as: price < 20 and brand != seed.brand."""
    boost: tuple[Boost, ...] = Field((), max_length=MAX_RULES)
    """Filters, each with a factor that multiplies the odds of its items."""
    pin: Annotated[tuple[Id, ...], Field(max_length=MAX_RESULTS, fail_fast=True)] = ()
    """These ids come first, in this order, where they are eligible."""
    max_per: dict[Genre, Annotated[int, Field(ge=1)]] = Field(
        default_factory=dict, max_length=MAX_RULES, fail_fast=True
    )
    """For an attribute, how many of any ten items in a row may share one value."""
    likeness: float = Field(DEFAULT_LIKENESS, ge=0, le=1)
    """0 ranks by what people take next, 1 by what is most alike."""
    diversity: float = Field(0, ge=0, le=1)
    """Spreads the list out."""
    explain: bool = False
    """Adds the evidence for each item."""
    ranker: bool = True
    """When false, one model answers alone, without the ranker that weighs them all."""
    model: Genre | None = None
    """Lets this model of the version answer alone, such as `ease`, `pairs` or `popularity`."""
    visitor_id: Id | None = None
    """The id that the person's events carry. It picks an experiment's arm, and never personalises."""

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

    item_id: Id = Field(validation_alias=AliasChoices("item_id", "movie_id"))


class ContextQuery(SimilarQuery):
    """Items like one item, seen through a genre mask."""

    genre_mask: GenreMask

    @property
    def mask(self) -> GenreMask:
        return self.genre_mask


class RecommendQuery(Options):
    """Items for a person."""

    user_id: Id | None = None
    """A user or a session, as the data and the events spell it."""
    history: IdList = ()
    """What the person took, oldest first."""
    like: IdList = ()
    """Items to move towards."""
    unlike: IdList = ()
    """Items to move away from."""
    basket: IdList = ()
    """The items in a cart. The list completes the order."""
    seen: Literal["exclude", "allow", "only"] = "exclude"
    """Whether what the person has taken is left out, mixed in, or the whole list ("buy again")."""
    likeness: float = Field(DEFAULT_LIKENESS, ge=0, le=1)
    """0 ranks by what people take next, 1 by what is most alike. With user_id, history or basket, the
    default is 0."""
    genre_mask: GenreMask | None = None

    @property
    def mask(self) -> GenreMask | None:
        return self.genre_mask

    @model_validator(mode="after")
    def _settle_likeness(self) -> Self:
        if "likeness" not in self.model_fields_set and (self.user_id or self.history or self.basket):
            vars(self)["likeness"] = 0.0
        return self


class TrendingQuery(Options):
    """What is being taken now."""


Query = SimilarQuery | ContextQuery | RecommendQuery | TrendingQuery
