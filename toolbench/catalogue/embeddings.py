"""Texts as vectors of unit length."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from toolbench.core.errors import InputError
from toolbench.core.progress import progress_bar
from toolbench.core.text import first_sentence
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors
from toolbench.runner.retries import insist

BATCH = 256

_LONGEST_TEXT = 2000  # characters; embedding models read little more
_LEAST_LENGTH = 1e-12  # so that a row of zeros stays one


def embedding_text(endpoint: Endpoint) -> str:
    """As in the study."""
    about = endpoint.provider_description or endpoint.provider
    return f"{endpoint.provider}: {about} | {endpoint.name}: {first_sentence(endpoint.description)}"


def embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """A row of unit length for each text. A text that repeats is embedded once."""
    different = list(dict.fromkeys(texts))
    rows = dict(embed_in_batches(embedder, different))
    return np.stack([rows[text] for text in texts])


def embed_in_batches(
    embedder: Embedder, texts: Sequence[str], width: int | None = None
) -> Iterator[tuple[str, Vectors]]:
    """Each text with its row, as they arrive. `width` is that of any earlier rows which these must match."""
    with progress_bar(len(texts), "Embedding", "text", show=len(texts) > BATCH) as bar:
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            cut = [text[:_LONGEST_TEXT] for text in batch]
            rows = insist(partial(embedder.embed, cut))

            width = width or rows.shape[1]
            if rows.shape[1] != width:
                raise InputError(f"{embedder.name} now gives {rows.shape[1]} dimensions, where it gave {width}")

            yield from zip(batch, unit(rows), strict=True)
            bar.update(len(batch))


def unit(rows: Vectors) -> Vectors:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, _LEAST_LENGTH), dtype=np.float32)
