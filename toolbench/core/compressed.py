"""Opening a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolbench.core.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_RATIO = 500  # of the unpacked size to the packed, once it is past MAX_BYTES. gzip packs a log up to about 200-fold

_OPENERS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_NOT_OPENED = {b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip"}
_PIECE = 2**20  # bytes


def size_limit() -> str:
    return f"the limit of {MAX_BYTES // 2**20} MB"


@contextmanager
def open_unpacked(path: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, unpacked if it is gzip, bzip2 or xz. What goes wrong in reading them is an InputError."""
    try:
        with path.open("rb") as file:
            yield _unpacked(path, file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is cut or damaged ({error})"
        raise InputError(f"{path}: {cause}") from error


def _unpacked(path: Path, file: io.BufferedReader) -> io.BufferedReader:
    start = file.peek()
    for signature, kind in _NOT_OPENED.items():
        if start.startswith(signature):
            raise InputError(f"{path}: a {kind} file; unpack it first, or compress it with gzip, bzip2 or xz")

    opener = next((opener for signature, opener in _OPENERS.items() if start.startswith(signature)), None)
    if opener is None:
        return file
    if not file.seekable():
        raise InputError(f"{path}: compressed data in a pipe; name the file itself, or unpack it into the pipe")

    # Unpacking alone is quick, so a file that is past the limit is refused before any of it is parsed.
    trial = _Unpacking(path, file, opener(file))
    piece = bytearray(_PIECE)
    while trial.size <= MAX_BYTES and trial.readinto(piece):
        pass

    file.seek(0)
    return io.BufferedReader(_Unpacking(path, file, opener(file)), _PIECE)


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, packed: io.BufferedReader, unpacked: io.BufferedIOBase) -> None:
        self.size = 0  # unpacked so far
        self._path = path
        self._packed = packed
        self._unpacked = unpacked

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        added = self._unpacked.readinto(buffer)
        self.size += added
        if self.size > max(MAX_BYTES, MAX_RATIO * self._packed.tell()):
            raise InputError(
                f"{self._path}: unpacks to more than {MAX_RATIO} times its size, and past {size_limit()}; "
                "if it is a real log, unpack it first"
            )
        return added
