"""A sentence-embedding model run from its weights."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolbench.core.errors import needs_extra
from toolbench.models.local.kernels import use_onednn
from toolbench.models.local.weights import loading, pick_device

_BATCH = 16


class LocalEmbedder:
    def __init__(self, source: str) -> None:
        self.name = f"hf:{source}"
        self._source = os.path.expanduser(source)  # noqa: PTH111 (a hub id is not a path)

    @cached_property
    def _network(self) -> Any:
        with needs_extra("local", "An hf: embedder"):
            from sentence_transformers import SentenceTransformer
        with loading(self._source):
            network = SentenceTransformer(
                self._source, device=pick_device(None), trust_remote_code=False, model_kwargs={"use_kernels": False}
            )
        use_onednn(network.requires_grad_(False))
        return network

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Texts of one length in tokens go together. Sorted by characters, a third of each batch would be padding."""
        network = self._network
        size = _BATCH if network.device.type == "cpu" else 16 * _BATCH
        tokenizer = getattr(network, "tokenizer", None)
        tokens = tokenizer(list(texts), truncation=True)["input_ids"] if texts and callable(tokenizer) else texts
        order = np.argsort([len(each) for each in tokens], kind="stable")

        vectors = []
        for start in range(0, len(order), size):
            batch = [texts[number] for number in order[start : start + size]]
            vectors.extend(network.encode(batch, batch_size=size, show_progress_bar=False))
        return np.asarray(vectors, dtype=np.float32)[np.argsort(order)]
