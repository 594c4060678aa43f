"""The commands that ask the live version."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter

import sagerec
from sagerec.cli.options import AsJson, with_query, with_settings
from sagerec.cli.terminal import say, show_json
from sagerec.cli.views import show_answer
from sagerec.settings import Settings
from sagerec_index.schema.requests import Options, Query, RecommendQuery, SimilarQuery, TrendingQuery

store_option = with_settings(Options=["store"])


@store_option
@with_query(Options.model_fields)
def similar(
    item: Annotated[str, Argument(metavar="ID_OR_TITLE", help="An id, or else words of a title.")],
    settings: Settings,
    options: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """List the items that are most like one item.

    sagerec similar "toy story"
    sagerec similar 2571 --genre Horror -k 5 --json
    sagerec similar sku-7 --filter "price < 20" --boost "brand = 'Acme'^2" --max-per brand:2
    """
    snapshot = sagerec.open_store(settings=settings)
    found = snapshot.find(item)
    query = snapshot.query(SimilarQuery, item_id=found.id, **options)
    heading = f"Like {found.title}, id {found.id}" if found.title else f"Like id {found.id}"
    if as_json and found.id != item:
        say(heading, aside=True)
    _ask(snapshot, query, as_json, heading)


@store_option
@with_query({name: field for name, field in RecommendQuery.model_fields.items() if name != "genre_mask"})
def recommend(settings: Settings, options: dict[str, Any], as_json: AsJson = False) -> None:
    """List items for a person: a known user, a history, a cart, or likes and dislikes.

    sagerec recommend --user-id 42 --genre Comedy
    sagerec recommend --history 1 --history 3114 --unlike 2571 --explain
    """
    snapshot = sagerec.open_store(settings=settings)
    _ask(snapshot, snapshot.query(RecommendQuery, **options), as_json)


@store_option
@with_query(Options.model_fields)
def trending(settings: Settings, options: dict[str, Any], as_json: AsJson = False) -> None:
    """List what people are taking now.

    sagerec trending --genre Kitchen -k 5
    """
    snapshot = sagerec.open_store(settings=settings)
    _ask(snapshot, snapshot.query(TrendingQuery, **options), as_json, "Trending")


@store_option
@with_query(
    {name: field for name, field in Options.model_fields.items() if name != "explain"}
    | {"seen": RecommendQuery.model_fields["seen"]}
)
def export(
    what: Annotated[
        Literal["vectors", "neighbours", "recommendations", "events"],
        Argument(help="Each item's vector or list, each user's list, or the live events."),
    ],
    file: Annotated[Path, Argument(help="Ends in .parquet or .csv.")],
    settings: Settings,
    options: dict[str, Any],
) -> None:
    """Write vectors, every item's or user's list, or the live events to a file.

    sagerec export vectors vectors.parquet
    sagerec export neighbours neighbours.csv -k 20 --likeness 0.8
    sagerec export recommendations lists.csv --seen allow
    sagerec export events events.csv
    """
    if what in ("vectors", "events") and options:
        raise BadParameter(f"the options of a query apply to lists, not to {what}")
    if what == "neighbours" and "seen" in options:
        raise BadParameter("--seen applies to recommendations, not to neighbours")
    if what == "events":
        say(f"Wrote {sagerec.open_events(settings=settings).export(file):,} events to {file}.")
        return
    snapshot = sagerec.open_store(settings=settings)
    if what == "vectors":
        count = snapshot.export_vectors(file)
    elif what == "neighbours":
        count = snapshot.export_neighbours(file, progress=True, **options)
    else:
        count = snapshot.export_recommendations(file, progress=True, **options)
    say(f"Wrote {count:,} rows of version {snapshot.manifest.version} to {file}.")


def _ask(snapshot: "sagerec.Snapshot", query: Query, as_json: bool, heading: str = "") -> None:
    if as_json:
        show_json(snapshot.recommender.answer_json(query))
        return
    answer = snapshot.recommender.answer(query)
    say(heading or f"Ranked by: {answer.model}", style="bold")
    show_answer(answer, first_rank=query.offset + 1)
