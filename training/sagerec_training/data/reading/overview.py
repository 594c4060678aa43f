"""Adds to the report what lets a user see at a glance whether the items were understood."""

import re
import shlex
from collections import Counter
from itertools import chain

from sagerec_index.version.arrays import largest
from sagerec_index.version.item_table import NO_YEAR
from sagerec_training.data.dataset import Dataset
from sagerec_training.data.reading.report import EXAMPLES, Report, SampleItem, shortened

COMMON_GENRES, LOOKED_AT_FOR_FEES = 8, 5000
_FEE = re.compile(
    r"(?i)((\w+[-_ ]){0,2}(postage|shipping|carriage|freight|delivery|fees?|charges|surcharge|commission"
    r"|discount|vat|tax)"
    r"|(shipping|postage|delivery|service|handling)[-_ ](cost|charge|protection|insurance|and handling)s?"
    r"|manual|samples|tip|gift[-_ ]?wrap(ping)?|adjust(ment)?( \w+){0,2})"
)


def add_overview(report: Report, dataset: Dataset, suggested: list[str]) -> None:
    items, degrees = dataset.items, dataset.histories.degrees
    report.users, report.items = len(dataset.user_ids), len(dataset.item_ids)
    report.events, report.interactions = len(dataset.events.values), len(dataset.histories.weights)
    genres = Counter(chain.from_iterable(items.genres))
    report.genre_count = len(genres)
    report.genres = dict(sorted(genres.items(), key=lambda pair: (-pair[1], pair[0]))[:COMMON_GENRES])
    report.attributes = {name: column.type for name, column in items.attributes.items()}
    popular = largest(degrees, LOOKED_AT_FOR_FEES).tolist()
    for row in popular[:EXAMPLES]:
        values = {name: column.values[row] for name, column in items.attributes.items()}
        report.sample_items.append(
            SampleItem(
                id=dataset.item_ids[row],
                title=items.titles[row],
                year=None if items.years[row] == NO_YEAR else int(items.years[row]),
                genres=list(items.genres[row]),
                tags=list(items.tags[row][:5]),
                attributes={name: value for name, value in values.items() if value is not None},
            )
        )
    if suggested:
        option = f"--attributes {shlex.quote(','.join(suggested))}"
        report.add_rule(f"For filters and rules, these columns could be attributes: {option}")
    fees = [
        f"{dataset.item_ids[row]} ({items.titles[row]})".removesuffix(" ()")
        for row in popular
        if degrees[row]
        and items.available[row]
        and _FEE.fullmatch(items.titles[row] or dataset.item_ids[row])
    ]
    if fees:
        report.add_rule(
            "These items look like fees, but can be recommended like any other: "
            f"{shortened(', '.join(fees), 400)}. "
            "To keep them out, make them unavailable, or leave out their rows with --query."
        )
