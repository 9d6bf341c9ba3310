"""Embedding models, local and served."""

import json
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toolbench.core.errors import Argument, InputError, RequestError, needs_extra
from toolbench.models.base import ModelOptions
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.providers import PROVIDERS, Provider

Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WITHOUT_EMBEDDER = (
    "; ",
    Argument("group"),
    ", a served ",
    Argument("embedder"),
    " or ",
    Argument("methods", "rotate"),
    " do without it",
)


class Embedder(Protocol):
    name: str  # provider:name

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row for each text. Raises RequestError."""


def load_embedder(embedder: str | None = None, base_url: str | None = None) -> Embedder:
    if embedder == "multilingual":
        embedder = MULTILINGUAL_EMBEDDER
    provider, _, model = (embedder or DEFAULT_EMBEDDER).partition(":")
    served = [key for key, row in PROVIDERS.items() if row.wire != "messages"]
    if not model or provider not in ("hf", *served):
        providers = ", ".join(["hf", *served])
        raise InputError(Argument("embedder"), f" '{embedder}' is not provider:name; the providers are {providers}")
    if provider != "hf":
        return _ServedEmbedder(PROVIDERS[provider], model, base_url)
    if base_url:
        raise InputError(Argument("base_url"), " is for served embedders, not hf:")
    with needs_extra("local", "An hf: embedder", *_WITHOUT_EMBEDDER):
        from toolbench.models.local.embedder import LocalEmbedder
    return LocalEmbedder(model)


class _ServedEmbedder:
    def __init__(self, provider: Provider, model: str, base_url: str | None) -> None:
        self.name = f"{provider.name}:{model}"
        self._model = model
        self._connection = Connection(provider, ModelOptions(base_url=base_url), None)

    def embed(self, texts: Sequence[str]) -> Vectors:
        body = json.dumps({"model": self._model, "input": list(texts)})
        raw = self._connection.post("/embeddings", body.encode())
        try:
            rows = sorted(raw["data"], key=lambda row: row.get("index") or 0)
            vectors = np.array([row["embedding"] for row in rows], dtype=np.float32)
        except (LookupError, TypeError, AttributeError, ValueError):
            vectors = np.empty(0, np.float32)

        has_a_row_each = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size > 0
        if not has_a_row_each or not np.isfinite(vectors).all():
            raise RequestError("the server's answer does not hold one embedding for each text", "retry")
        return vectors
