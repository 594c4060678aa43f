"""Tells what an event type or an order's status means, from its English words."""

import re

from sagerec_index.schema.events import EventRules, Meaning

# The first meaning with one of the name's words wins, so "order_cancelled" is no purchase.
_WORDS: dict[Meaning, str] = {
    "dislike": "dislike[sd]?|thumbsdown|downvote[sd]?|notinterested",
    "return": "(return|refund|void|chargeback)(s|ed)?|cancel(s|l?ed|l?ation)?",
    "abandonment": "fail(ed|ure)?|declined|rejected|expired|abandon(ed)?|remove[sd]?|removefromcart"
    "|denied|trash|draft|fraud(ulent)?|un(like|favou?rite)d?|unpaid|unavailable",
    "view": "(page)?view(s|ed)?|click(s|ed)?|impressions?|cart|addtocart|basket|wishlist|begin|started",
    "purchase": "purchase[sd]?|buy|bought|order(s|ed)?|paid|sale|transaction|completed?|shipped|delivered"
    "|fulfilled|like[sd]?|thumbsup|upvote[sd]?|favou?rited?",
}
# What these words come with did not happen, or not to all of an order.
_QUALIFIER = re.compile("partial(ly)?|partly|not?|request(ed)?|declined|denied|rejected")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def plain(name: str) -> str:
    """Types match in any case, with or without spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def meaning_of(name: str, rules: EventRules) -> Meaning:
    for declared, meaning in rules.meanings.items():
        if plain(declared) == plain(name):
            return meaning
    words = _words(name)
    fitting = (m for m, pattern in _WORDS.items() if any(re.fullmatch(pattern, word) for word in words))
    meaning = next(fitting, "other")
    return "other" if meaning == "return" and any(map(_QUALIFIER.fullmatch, words)) else meaning


def is_status(name: str) -> bool:
    """True of "refunded", which describes an order, but not of "refund", which may have its own number."""
    return any(re.fullmatch("(return|refund|void|cancell?)ed", word) for word in _words(name))


def _words(name: str) -> list[str]:
    whole = plain(name)
    return [
        whole,
        re.sub("^(order|item|product)", "", whole),
        *(word.lower() for word in _WORD.findall(name)),
    ]


def weight_of(name: str, rules: EventRules) -> float:
    chosen = (weight for declared, weight in rules.weights.items() if plain(declared) == plain(name))
    return next(chosen, float(meaning_of(name, rules) in ("view", "other", "purchase")))
