"""Chroma's own server, with default settings, holding a version's item vectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import orjson

from benchmarks.traffic import Request, Server, running
from sagerec_index.version.arrays import Array
from sagerec_index.version.version import Version

_COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
_BATCH = 5000


class Chroma:
    def __init__(self, server: Server, client: httpx.Client) -> None:
        self.server = server
        self._client = client
        collection = self._post(_COLLECTIONS, {"name": "items", "configuration": {"hnsw": {"space": "ip"}}})
        self._path = f"{_COLLECTIONS}/{collection['id']}"

    def load(self, version: Version) -> None:
        catalogue, vectors = version.catalogue, version.graph_models["items"].vectors
        for start in range(0, len(vectors), _BATCH):
            rows = range(start, min(start + _BATCH, len(vectors)))
            genres = [{catalogue.genre_names[g]: True for g in catalogue.genres[row]} or None for row in rows]
            batch = {"ids": list(map(str, rows)), "embeddings": vectors[rows].tolist(), "metadatas": genres}
            self._post(f"{self._path}/add", batch)

    def request(self, vector: Array, genre: str | None, count: int) -> Request:
        """Asks for rows and scores alone, where sagerec also sends titles and genres."""
        rounded = vector.astype(float).round(4).tolist()
        body = {"query_embeddings": [rounded], "n_results": count, "include": ["distances"]}
        return f"{self._path}/query", body | ({"where": {genre: True}} if genre else {})

    def rows(self, request: Request) -> list[int]:
        return [int(row) for row in self._post(*request)["ids"][0]]

    def _post(self, path: str, body: object) -> Any:
        json = {"Content-Type": "application/json"}
        return self._client.post(path, content=orjson.dumps(body), headers=json).raise_for_status().json()


@contextmanager
def serving(program: Path, version: Version) -> Iterator[Chroma]:
    with (
        TemporaryDirectory() as folder,
        running(
            [program, "run", "--path", folder], "/api/v2/heartbeat", {"ANONYMIZED_TELEMETRY": "False"}
        ) as server,
        httpx.Client(base_url=server.url, timeout=600, trust_env=False) as client,
    ):
        chroma = Chroma(server, client)
        chroma.load(version)
        yield chroma
