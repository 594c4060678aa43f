"""A store with awkward items, figures to draw and a past."""

from sagerec_index.schema.manifest import CurvePoint, Evaluation, Figure
from sagerec_index.store.ledger import Verdict
from tests import planted

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>Bold</b> &amp; co"
SHELL_TEXT = 'it\'s "$HOME" `echo x` $(echo y) \\ !! {a,b} [1-2] *;\x7f'
ODD_IDS = ["kg/s", "a b", "é", "007", "50%+1?x=y&z#top", "..", SHELL_TEXT]
UNTITLED = "sku-untitled"
REASON = "the data has 12 interactions, down 99% from 2,400"
HIT_RATES = {"multisage": 0.4, "popularity": 0.1, "item kNN": 0.2}


def dataset():
    items = [
        *planted.catalogue(),
        *((id, f"Oddity {n}", ["Drama", SHELL_TEXT]) for n, id in enumerate(ODD_IDS)),
        ("markup", MARKUP, ["Comedy", MARKUP]),
        (UNTITLED, "", []),
        ("long", "Unbroken" * 40, ["Comedy", "Wide" * 40]),
    ]
    return planted.dataset(items, tags={"0": ["cult"], "20": ["cult"]})


def publish_history(store):
    """Oldest first: a version without figures, a rejected run, and the live version, which was forced."""
    with store.lock():
        with store.staging() as folder:
            contents = planted.draft(folder).contents
            store.publish(folder, contents)
        store.reject(contents.model_copy(update={"models": {}}), Verdict(result="rejected", reasons=[REASON]))
        with store.staging() as folder:
            draft = planted.draft(folder, dataset()).with_model(
                "items", evaluation=_evaluation(), curve=_curve()
            )
            store.publish(folder, draft.contents, Verdict(result="forced", reasons=[REASON]))


def _evaluation():
    methods = {
        name: {"hit_rate": _figure(rate), "ndcg": _figure(rate / 2)} for name, rate in HIT_RATES.items()
    }
    return Evaluation(split="held-out users", people=20, k=10, methods=methods, lift=_figure(4))


def _figure(value):
    return Figure(value=value, low=0.75 * value, high=1.25 * value)


def _curve():
    return [CurvePoint(step=10 * n, loss=6 / n, validation=n / 10) for n in (1, 2, 3)]
