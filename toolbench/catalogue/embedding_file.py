"""api_embeddings.npy: the matrix of a catalogue's embeddings, and beside it the record of what each row stands for."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toolbench.catalogue.embeddings import embed_in_batches, embedding_text, unit
from toolbench.catalogue.stage_record import FORMAT, StageRecord
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, replacing, validate, write_json
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors

_SAVE_SECONDS = 20.0
_DIGEST_LENGTH = 16
_REMEDY = "run create_embeddings.py"


@dataclass(frozen=True)
class Embeddings:
    model: str | None  # None for a bare matrix, such as the study's
    vectors: Vectors  # of unit length


class _MatrixRecord(StageRecord):
    model: str
    matrix_sha256: str
    ids: list[str]  # of each row's endpoint
    text_digests: list[str]


def update_embeddings(path: Path, endpoints: Sequence[Endpoint], embedder: Embedder) -> int:
    """Embed what the matrix at `path` lacks, saving on the way. Returns the number of texts that were new."""
    known = _known_rows(path, embedder.name)
    width = next(map(len, known.values()), None)

    texts = {embedding_text(endpoint) for endpoint in endpoints}
    new = sorted(text for text in texts if _text_digest(text) not in known)
    new.sort(key=len)  # texts of one length go together, which spares a local model most of its padding

    digests = _digests_by_id(endpoints)
    saved_at = time.monotonic()
    try:
        for text, row in embed_in_batches(embedder, new, width):
            known[_text_digest(text)] = row
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                _save(path, embedder.name, digests, known)
                saved_at = time.monotonic()
    finally:
        _save(path, embedder.name, digests, known)
    return len(new)


def read_embeddings(path: Path, endpoints: Sequence[Endpoint]) -> Embeddings:
    """The matrix, if it stands for exactly these endpoints. Of a bare one, only the number of rows can be checked."""
    if not _sidecar(path).exists():
        return Embeddings(None, _read_bare(path, len(endpoints)))

    record, matrix = _read(path)
    wanted = list(_digests_by_id(endpoints).items())
    stored = list(zip(record.ids, record.text_digests, strict=False))
    if wanted == stored:
        return Embeddings(record.model, matrix)

    lacking = [endpoint_id for endpoint_id, _ in set(wanted) - set(stored)]
    cause = f"it lacks the current text of {min(lacking)}" if lacking else "its rows are not those of the metadata"
    raise InputError(f"{path} is stale or unfinished: {cause}; {_REMEDY}")


def _known_rows(path: Path, model: str) -> dict[str, Vectors]:
    """By the digest of their text."""
    if not path.exists():
        return {}

    record, matrix = _read(path)
    if record.model != model:
        raise InputError(f"{path} was made by {record.model}, not {model}; delete it, or write another file")
    return dict(zip(record.text_digests, matrix, strict=True))


def _save(path: Path, model: str, digests: Mapping[str, str], known: Mapping[str, Vectors]) -> None:
    """The rows of the endpoints that are embedded so far."""
    done = {endpoint_id: key for endpoint_id, key in digests.items() if key in known}
    if not done:
        return

    matrix = np.stack([known[key] for key in done.values()])
    record = _MatrixRecord(
        format=FORMAT,
        model=model,
        matrix_sha256=_sha256(matrix),
        ids=list(done),
        text_digests=list(done.values()),
    )
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, matrix, allow_pickle=False)
        write_json(_sidecar(path), record.model_dump())


def _read(path: Path) -> tuple[_MatrixRecord, Vectors]:
    remedy = f"delete it, then {_REMEDY}"
    sidecar = _sidecar(path)
    if not sidecar.exists():
        raise InputError(f"{path}: {sidecar.name} is missing, so its model and rows are unknown; {remedy}")
    record = validate(_MatrixRecord, read_json(sidecar), sidecar)

    matrix = _read_matrix(path)
    has_every_row = matrix.shape[:1] == (len(record.text_digests),)
    if not has_every_row or _sha256(matrix) != record.matrix_sha256:
        raise InputError(f"{path}: not the matrix that {sidecar.name} describes; {remedy}")
    return record, matrix


def _read_bare(path: Path, endpoints: int) -> Vectors:
    matrix = _read_matrix(path)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiu" or not matrix.size or not np.isfinite(matrix).all():
        raise InputError(f"{path}: not a matrix of finite numbers")
    if len(matrix) != endpoints:
        raise InputError(f"{path} has {len(matrix):,} rows, and the metadata {endpoints:,} endpoints; {_REMEDY}")
    return unit(matrix.astype(np.float32))


def _read_matrix(path: Path) -> Vectors:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path}: not a whole NPY matrix; delete it, then {_REMEDY}") from error


def _sidecar(path: Path) -> Path:
    return path.with_name(f"{path.stem}.rows.json")


def _digests_by_id(endpoints: Sequence[Endpoint]) -> dict[str, str]:
    return {endpoint.id: _text_digest(embedding_text(endpoint)) for endpoint in endpoints}


def _text_digest(text: str) -> str:
    return digest(text)[:_DIGEST_LENGTH]


def _sha256(matrix: Vectors) -> str:
    return hashlib.sha256(np.ascontiguousarray(matrix).data).hexdigest()
