"""The study's files that are read, with their hashes, and fetching them from its repository."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from toolbench.bias.published import facts
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.files import read_text, replacing
from toolbench.core.progress import progress_bar

MIRROR = "https://raw.githubusercontent.com/thierry123454/tool-selection-bias"
_LARGEST = 2**20  # bytes; five times the largest of them


@cache
def hashes() -> dict[str, str]:
    lines = read_text(Path(__file__).with_name("files.sha256")).splitlines()
    return {name: value for value, name in map(str.split, lines)}


def changed(folder: Path) -> list[str]:
    """The files of a copy that differ from the pinned commit's by more than their encoding and line ends."""
    present = (name for name in hashes() if (folder / name).is_file())
    return [name for name in present if not _is_right(name, read_text(folder / name).encode())]


def fetch(mirror: str = MIRROR) -> Path:
    """A cached copy, with whatever it lacked downloaded from `mirror`/<commit>/<file>."""
    import httpx2  # slow to import

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "toolbias" / str(facts()["commit"])
    needed = [
        name for name in hashes() if not ((folder / name).is_file() and _is_right(name, (folder / name).read_bytes()))
    ]

    def download(client: httpx2.Client, name: str) -> None:
        url, data = f"{mirror.rstrip('/')}/{facts()['commit']}/{name}", b""
        try:
            with client.stream("GET", url) as response:
                if response.is_error:
                    raise IncompleteError(f"{url}: the server answered {response.status_code}")
                for part in response.iter_bytes():
                    if len(data := data + part) > _LARGEST:
                        break
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise IncompleteError(
                f"{url}: {error or type(error).__name__}; a local copy can be given as DIR"
            ) from error
        if not _is_right(name, data):
            raise InputError(f"{url}: its SHA-256 is not that of the study's file, so it was not kept")
        with replacing(folder / name) as draft:
            draft.write_bytes(data)

    with (
        httpx2.Client(follow_redirects=True, timeout=30) as client,
        ThreadPoolExecutor(4) as pool,
        progress_bar(len(needed), "Downloading", "file", show=bool(needed), delay=1) as bar,
    ):
        for _ in pool.map(partial(download, client), needed):  # a failure cancels those not yet started
            bar.update()
    return folder


def _is_right(name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == hashes()[name]
