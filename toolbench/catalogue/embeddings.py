"""The matrix of a catalogue's embeddings, and beside it the record of what each row stands for."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, replacing, validate, write_json
from toolbench.core.progress import progress_bar
from toolbench.core.text import first_sentence
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors
from toolbench.runner.retries import insist

BATCH = 256
_LONGEST_TEXT = 2000  # characters; embedding models read little more
_SAVE_SECONDS = 20.0
_REMEDY = "run create_embeddings.py"


@dataclass(frozen=True)
class Embeddings:
    model: str
    vectors: Vectors  # of unit length


class _Rows(StageRecord):
    model: str
    matrix_sha256: str
    ids: list[str]
    text_digests: list[str]


def embedding_text(endpoint: Endpoint) -> str:
    """As in the study."""
    about = endpoint.provider_description or endpoint.provider
    return f"{endpoint.provider}: {about} | {endpoint.name}: {first_sentence(endpoint.description)}"


def embed(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """A row of unit length for each text. A text that repeats is embedded once."""
    rows = dict(_embedded(embedder, list(dict.fromkeys(texts))))
    return np.stack([rows[text] for text in texts])


def update_embeddings(path: Path, endpoints: Sequence[Endpoint], embedder: Embedder) -> int:
    """Embed what the matrix at `path` lacks, saving on the way. Returns the number of texts that were new."""
    texts = [embedding_text(endpoint) for endpoint in endpoints]
    keys, known = [_key(text) for text in texts], dict[str, Vectors]()
    if path.exists():
        record, matrix = _stored(path)
        if record.model != embedder.name:
            raise InputError(
                f"{path} was made by {record.model}, not {embedder.name}; delete it, or write another file"
            )
        known = dict(zip(record.text_digests, matrix, strict=True))

    def save() -> None:
        if done := [number for number, key in enumerate(keys) if key in known]:
            rows = np.stack([known[keys[number]] for number in done])
            ids, digests = [endpoints[number].id for number in done], [keys[number] for number in done]
            record = _Rows(
                format=FORMAT, model=embedder.name, matrix_sha256=_sha256(rows), ids=ids, text_digests=digests
            )
            with replacing(path) as draft, draft.open("wb") as file:
                np.save(file, rows, allow_pickle=False)
                write_json(_sidecar(path), record.model_dump())

    # Texts of one length go together, which spares a local model most of its padding.
    new = sorted({text for text, key in zip(texts, keys, strict=True) if key not in known}, key=lambda t: (len(t), t))
    saved, width = time.monotonic(), next(map(len, known.values()), None)
    try:
        for text, row in _embedded(embedder, new, width):
            known[_key(text)] = row
            if time.monotonic() - saved > _SAVE_SECONDS:
                save()
                saved = time.monotonic()
    finally:
        save()
    return len(new)


def read_embeddings(path: Path, endpoints: Sequence[Endpoint]) -> Embeddings:
    """The matrix, if it stands for exactly these endpoints."""
    record, matrix = _stored(path)
    wanted = [(endpoint.id, _key(embedding_text(endpoint))) for endpoint in endpoints]
    if wanted != (stored := list(zip(record.ids, record.text_digests, strict=False))):
        lacking = set(wanted) - set(stored)
        cause = (
            f"it lacks the current text of {min(lacking)[0]}" if lacking else "its rows are not those of the metadata"
        )
        raise InputError(f"{path} is stale or unfinished: {cause}; {_REMEDY}")
    return Embeddings(record.model, matrix)


def _embedded(embedder: Embedder, texts: Sequence[str], width: int | None = None) -> Iterator[tuple[str, Vectors]]:
    with progress_bar(len(texts), "Embedding", "text", show=len(texts) > BATCH) as bar:
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            rows = insist(partial(embedder.embed, [text[:_LONGEST_TEXT] for text in batch]))
            if rows.shape[1] != (width := width or rows.shape[1]):
                raise InputError(f"{embedder.name} now gives {rows.shape[1]} dimensions, where it gave {width}")
            yield from zip(batch, unit(rows), strict=True)
            bar.update(len(batch))


def unit(rows: Vectors) -> Vectors:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12), dtype=np.float32)


def _stored(path: Path) -> tuple[_Rows, Vectors]:
    sidecar, remedy = _sidecar(path), f"delete it, then {_REMEDY}"
    if not sidecar.exists():
        raise InputError(f"{path}: {sidecar.name} is missing, so its model and rows are unknown; {remedy}")
    record = validate(_Rows, read_json(sidecar), sidecar)
    try:
        with path.open("rb") as file:
            matrix = np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path}: not a whole NPY matrix; {remedy}") from error
    if matrix.shape[:1] != (len(record.text_digests),) or _sha256(matrix) != record.matrix_sha256:
        raise InputError(f"{path}: not the matrix that {sidecar.name} describes; {remedy}")
    return record, matrix


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.stem}.rows.json")


def _key(text: str) -> str:
    return digest(text)[:16]


def _sha256(matrix: Vectors) -> str:
    return hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest()
