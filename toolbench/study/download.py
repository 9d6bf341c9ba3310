"""The study's files that are read, with their hashes, and fetching them from its repository."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.bias.study_facts import facts
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.files import read_text, replacing
from toolbench.core.progress import progress_bar

if TYPE_CHECKING:
    from httpx2 import Client

MIRROR = "https://raw.githubusercontent.com/thierry123454/tool-selection-bias"

_LARGEST = 2**20  # bytes; five times the largest of the files
_AT_ONCE = 4
_TIMEOUT = 30  # seconds


@cache
def hashes() -> dict[str, str]:
    """The SHA-256 of each file, by its path in the repository."""
    lines = read_text(Path(__file__).with_name("files.sha256")).splitlines()
    return {name: sha256 for sha256, name in map(str.split, lines)}


def changed(folder: Path) -> list[str]:
    """The files of a copy that differ from the pinned commit's by more than their encoding and line ends."""
    present = [name for name in hashes() if (folder / name).is_file()]
    return [name for name in present if not _is_right(name, read_text(folder / name).encode())]


def fetch(mirror: str = MIRROR) -> Path:
    """A cached copy, with whatever it lacked downloaded from `mirror`/<commit>/<file>."""
    import httpx2  # slow to import

    commit = facts()["commit"]
    folder = _cache_home() / "toolbias" / commit
    needed = [name for name in hashes() if not _is_cached(name, folder)]

    with (
        httpx2.Client(follow_redirects=True, timeout=_TIMEOUT) as client,
        ThreadPoolExecutor(_AT_ONCE) as pool,
        progress_bar(len(needed), "Downloading", "file", show=bool(needed), delay=1) as bar,
    ):

        def download(name: str) -> None:
            url = f"{mirror.rstrip('/')}/{commit}/{name}"
            data = _get(client, url)
            if not _is_right(name, data):
                raise InputError(f"{url}: its SHA-256 is not that of the study's file, so it was not kept")
            with replacing(folder / name) as draft:
                draft.write_bytes(data)

        for _ in pool.map(download, needed):  # a failure cancels those not yet started
            bar.update()
    return folder


def _get(client: "Client", url: str) -> bytes:
    """A body that is too large to be one of the files is cut short."""
    import httpx2

    data = b""
    try:
        with client.stream("GET", url) as response:
            if response.is_error:
                raise IncompleteError(f"{url}: the server answered {response.status_code}")
            for part in response.iter_bytes():
                data += part
                if len(data) > _LARGEST:
                    break
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise IncompleteError(f"{url}: {error or type(error).__name__}; a local copy can be given as DIR") from error
    return data


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def _is_cached(name: str, folder: Path) -> bool:
    path = folder / name
    return path.is_file() and _is_right(name, path.read_bytes())


def _is_right(name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == hashes()[name]
