"""Tells what an event type or an order's status means, from its English words."""

import re

from sagerec_index.schema.events import EventRules, Meaning

# The first meaning with one of the name's words wins, so "order_cancelled" is no purchase.
_WORDS: dict[Meaning, str] = {
    "dislike": "dislike[sd]?|thumbsdown|downvote[sd]?|notinterested",
    "return": "(return|refund|void|chargeback)(s|ed)?|cancel(s|l?ed|l?ation)?",
    "abandonment": "fail(ed|ure)?|declined|rejected|expired|abandon(ed)?|remove[sd]?|removefromcart",
    "view": "(page)?view(s|ed)?|click(s|ed)?|impressions?|cart|addtocart|basket|wishlist|begin|started",
    "purchase": "purchase[sd]?|buy|bought|order(s|ed)?|paid|sale|transaction|completed?|shipped|delivered"
    "|fulfilled|like[sd]?|thumbsup|upvote[sd]?|favou?rited?",
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def plain(name: str) -> str:
    """Types match in any case, with or without spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def meaning_of(name: str, rules: EventRules) -> Meaning:
    for declared, meaning in rules.meanings.items():
        if plain(declared) == plain(name):
            return meaning
    words = [plain(name), *(word.lower() for word in _WORD.findall(name))]
    fitting = (m for m, pattern in _WORDS.items() if any(re.fullmatch(pattern, word) for word in words))
    return next(fitting, "other")


def weight_of(name: str, rules: EventRules) -> float:
    chosen = (weight for declared, weight in rules.weights.items() if plain(declared) == plain(name))
    return next(chosen, float(meaning_of(name, rules) in ("view", "other", "purchase")))
