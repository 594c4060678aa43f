"""What the service is measured against: the usual way to build one, and the server's own ceiling."""

import json
import os
from typing import Annotated, Any

import faiss
import numpy as np
from fastapi import FastAPI, Query
from pydantic import BaseModel
from redis import Redis
from starlette.types import Receive, Scope, Send

from sagerec_index.schema.answers import ScoredItem
from sagerec_index.store.settings import StoreSettings
from sagerec_index.store.store import Store

_BODY = b" " * 1200  # about the size of ten items
_HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(_BODY))]
_OVERFETCH = 10
_REMEMBERED = 20


async def bare(scope: Scope, receive: Receive, send: Send) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
    await send({"type": "http.response.body", "body": _BODY})


class Asked(BaseModel):
    item_id: str = ""
    user_id: str = ""
    history: list[str] = []
    genre_mask: list[str] = []
    exclude: list[str] = []
    k: int = 10


class Click(BaseModel):
    user_id: str
    item_id: str


class Clicks(BaseModel):
    events: list[Click]


class Found(BaseModel):
    items: list[ScoredItem]


class Neighbours:
    """A flat FAISS index over the store's item embeddings. Filters apply after the search."""

    def __init__(self, store: str) -> None:
        recommender = Store(StoreSettings(store=store)).open()
        space = recommender.version.graph_models["items"]
        self._vectors = np.ascontiguousarray(space.vectors[:, : space.model_width - 1])
        self._items = [json.loads(recommender.catalogue.card(row)) for row in range(len(self._vectors))]
        self._rows = {item["id"]: row for row, item in enumerate(self._items)}
        self._index = faiss.IndexFlatIP(self._vectors.shape[1])
        self._index.add(self._vectors)

    def __call__(self, asked: Asked) -> list[dict[str, Any]]:
        seeds = asked.history or [asked.item_id]
        query = self._vectors[[self._rows[id] for id in seeds]].mean(0, keepdims=True)
        banned, wanted = {*seeds, *asked.exclude}, set(asked.genre_mask)
        scores, rows = self._index.search(query, asked.k * (_OVERFETCH if wanted else 1) + len(banned))
        hits = ((self._items[row], score) for row, score in zip(rows[0], scores[0].tolist(), strict=True))
        kept = [item | {"score": score} for item, score in hits if _passes(item, banned, wanted)]
        return kept[: asked.k]


def _passes(item: dict[str, Any], banned: set[str], wanted: set[str]) -> bool:
    return item["id"] not in banned and not (wanted and wanted.isdisjoint(item["genres"]))


def conventional() -> FastAPI:
    """Plain FastAPI routes with response models, and Redis read before and written after each search.

    A person's events are a Redis list, which isn't durable. It takes no changes to the catalogue.
    """
    app, neighbours = FastAPI(), Neighbours(os.environ["SAGEREC_STORE"])
    cache = Redis.from_url(os.environ["SAGEREC_REDIS_URL"])

    @app.post("/context-query", response_model=Found)
    @app.post("/recommend", response_model=Found)
    def posted(asked: Asked) -> Any:
        if asked.user_id:
            latest = cache.lrange(f"conventional:{asked.user_id}", -_REMEMBERED, -1)
            return {"items": neighbours(asked.model_copy(update={"history": [id.decode() for id in latest]}))}
        key = f"conventional:{asked.model_dump_json()}"
        if (stored := cache.get(key)) is not None:
            return json.loads(stored)
        found = {"items": neighbours(asked)}
        cache.set(key, json.dumps(found), ex=600)
        return found

    @app.get("/similar/{item_id}", response_model=Found)
    def similar(item_id: str, k: int = 10, exclude: Annotated[list[str], Query()] = []) -> Any:  # noqa: B006
        return posted(Asked(item_id=item_id, k=k, exclude=exclude))

    @app.post("/events")
    def record(clicks: Clicks) -> dict[str, int]:
        with cache.pipeline(transaction=False) as appends:
            for click in clicks.events:
                appends.rpush(f"conventional:{click.user_id}", click.item_id)
            return {"accepted": len(appends.execute())}

    return app
