"""Embeddings that are kept in a folder, so that no text is paid for twice."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from toolbench.catalogue.embeddings import BATCH, embed_in_batches
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import replacing
from toolbench.models.embedding import Embedder, Vectors

_KEY_LENGTH = 16


class KeptVectors:
    """A file for each batch, with its rows and the digest of each row's model and text."""

    def __init__(self, embedder: Embedder, folder: Path) -> None:
        self._embedder = embedder
        self._folder = folder

    def of(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text."""
        keys = {text: digest(self._embedder.name, text)[:_KEY_LENGTH] for text in texts}
        new = [text for text, key in keys.items() if key not in self._rows]
        new.sort(key=len)  # which spares a local model most of its padding

        width = next(map(len, self._rows.values()), None)
        arriving = embed_in_batches(self._embedder, new, width)
        while batch := {keys[text]: row for text, row in islice(arriving, BATCH)}:
            self._save(batch)
        return np.stack([self._rows[keys[text]] for text in texts])

    @cached_property
    def _rows(self) -> dict[str, Vectors]:
        rows: dict[str, Vectors] = {}
        for path in sorted(self._folder.glob("*.npz")):
            try:
                with np.load(path, allow_pickle=False) as batch:
                    rows.update(zip(batch["keys"].tolist(), batch["rows"], strict=True))
            except (BadZipFile, EOFError, KeyError, ValueError) as error:
                raise InputError(f"{path}: not a whole batch of embeddings; delete it") from error
        return rows

    def _save(self, batch: dict[str, Vectors]) -> None:
        path = self._folder / f"{next(iter(batch))}.npz"
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, keys=list(batch), rows=np.stack(list(batch.values())))
        self._rows.update(batch)
