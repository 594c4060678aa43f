"""A store with awkward items, figures to draw and a past."""

from sagerec_index.schema.manifest import CurvePoint, Evaluation, Figure
from sagerec_index.store.ledger import Verdict
from sagerec_index.version.item_table import AttributeValues
from tests import planted

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>Bold</b> &amp; co"
SHELL_TEXT = 'it\'s "$HOME" `echo x` $(echo y) \\ !! {a,b} [1-2] *;\x7f'
ODD_IDS = ["kg/s", "a b", "é", "007", "50%+1?x=y&z#top", "..", SHELL_TEXT]
UNTITLED = "sku-untitled"
REASON = "the data has 12 interactions, down 99% from 2,400"
HIT_RATES = {"sagerec": 0.4, "without the ranker": 0.3, "popularity": 0.1, "item kNN": 0.35, "trend": 0.5}


def dataset():
    """Item `n` costs `n`, and those of the club of comedies are Acme's."""
    items = [
        *planted.catalogue(),
        *((id, f"Oddity {n}", ["Drama", SHELL_TEXT]) for n, id in enumerate(ODD_IDS)),
        ("markup", MARKUP, ["Comedy", MARKUP]),
        (UNTITLED, "", []),
        ("long", "Unbroken" * 40, ["Comedy", "Wide" * 40]),
    ]
    others = len(items) - 120
    attributes = {
        "price": AttributeValues("number", [*map(float, range(120)), *[None] * others]),
        "brand": AttributeValues("text", [*["Acme", "Bolt", None, None] * 30, *[MARKUP] * others]),
    }
    return planted.dataset(items, tags={"0": ["cult"], "20": ["cult"]}, attributes=attributes)


def publish_history(store):
    """Oldest first: a version without figures, a rejected run, and the live version, which was forced."""
    with store.lock():
        with store.staging() as folder:
            contents = planted.draft(folder).contents
            store.publish(folder, contents)
        store.reject(contents.model_copy(update={"models": {}}), Verdict(result="rejected", reasons=[REASON]))
        with store.staging() as folder:
            store.publish(
                folder,
                _evaluated(planted.draft(folder, dataset()).contents),
                Verdict(result="forced", reasons=[REASON]),
            )


def _evaluated(contents):
    methods = {
        name: {"hit_rate": _figure(rate), "ndcg": _figure(rate / 2)} for name, rate in HIT_RATES.items()
    }
    held_out = Evaluation(split="held-out users", people=20, k=10, methods=methods, lift=_figure(3.8))
    verdicts = {"popularity": "wins", "item kNN": "ties", "trend": "loses"}
    replay = held_out.model_copy(
        update={"verdicts": verdicts, "signals": {"trend": 0.3, "ease": 0.06, "knn": -0.01}}
    )
    curve = [CurvePoint(step=10 * n, loss=6 / n, validation=n / 10) for n in (1, 2, 3)]
    models = contents.models | {"multisage": contents.models["multisage"].model_copy(update={"curve": curve})}
    return contents.model_copy(
        update={"models": models, "evaluations": {"items": held_out, "future users": replay}}
    )


def _figure(value):
    return Figure(value=value, low=0.75 * value, high=1.25 * value)
