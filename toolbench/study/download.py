"""The study's files that are read, with their hashes, and fetching them from its repository."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from toolbench.bias.study_facts import facts
from toolbench.core.errors import IncompleteError, InputError
from toolbench.core.files import read_text, replacing
from toolbench.core.progress import progress_bar
from toolbench.formats.study_files import PRETRAINING, checkpoint_folder, reply_files

if TYPE_CHECKING:
    from httpx2 import Client

MIRROR = "https://raw.githubusercontent.com/thierry123454/tool-selection-bias"

_LARGEST = 2**22  # bytes; the largest of the files has 2.9 MB
_AT_ONCE = 4
_TIMEOUT = 30  # seconds


@cache
def hashes() -> dict[str, str]:
    """The SHA-256 of each file, by its path in the repository. A folder's is that of its files' own, in order."""
    lines = read_text(Path(__file__).with_name("files.sha256")).splitlines()
    return {name: sha256 for sha256, name in map(str.split, lines)}


def changed(folder: Path) -> list[str]:
    """What in a copy differs from the pinned commit by more than its encoding and line ends."""
    edited = []
    for name in hashes():
        files = _files_of(name, folder)
        if all(map(Path.is_file, files)) and not _is_right(name, [read_text(file).encode() for file in files]):
            edited.append(name)
    return edited


def fetch(mirror: str = MIRROR) -> Path:
    """A cached copy of the selections, with whatever it lacked downloaded from `mirror`/<commit>/<file>."""
    return _fetch([name for name in hashes() if not name.startswith(PRETRAINING)], mirror)


def fetch_pretraining(mirror: str = MIRROR) -> None:
    """Add that experiment's prompts and replies to the cached copy."""
    _fetch([name for name in hashes() if name.startswith(PRETRAINING)], mirror)


def _fetch(names: Sequence[str], mirror: str) -> Path:
    import httpx2  # slow to import

    commit = facts()["commit"]
    address = f"{mirror.rstrip('/')}/{commit}"
    folder = _cache_home() / "toolbias" / commit
    needed = {name: _lacking(name, folder) for name in names}
    total = sum(map(len, needed.values()))

    with (
        httpx2.Client(follow_redirects=True, timeout=_TIMEOUT) as client,
        ThreadPoolExecutor(_AT_ONCE) as pool,
        progress_bar(total, "Downloading", "file", show=bool(total), delay=1) as bar,
    ):

        def download(file: Path) -> None:
            data = _get(client, f"{address}/{file.relative_to(folder).as_posix()}")
            with replacing(file) as draft:
                draft.write_bytes(data)

        for _ in pool.map(download, chain(*needed.values())):  # a failure cancels those not yet started
            bar.update()

    wrong = [name for name, files in needed.items() if files and _lacking(name, folder)]
    for file in [file for name in wrong for file in _files_of(name, folder)]:
        file.unlink()
    if wrong:
        raise InputError(f"{address}/{wrong[0]}: its SHA-256 is not that of the study's file, so it was not kept")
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


def _files_of(name: str, folder: Path) -> list[Path]:
    known = facts()["pretraining"]
    for step in known["steps"]:
        if name == checkpoint_folder(step):
            return reply_files(folder, step, known["prompts"])
    return [folder / name]


def _lacking(name: str, folder: Path) -> list[Path]:
    """The files that are absent. If none is, all of them unless they are right."""
    files = _files_of(name, folder)
    if absent := [file for file in files if not file.is_file()]:
        return absent
    return [] if _is_right(name, [file.read_bytes() for file in files]) else files


def _is_right(name: str, contents: Sequence[bytes]) -> bool:
    digests = [hashlib.sha256(data).digest() for data in contents]
    whole = hashlib.sha256(b"".join(digests)).digest() if name.endswith("/") else digests[0]
    return whole.hex() == hashes()[name]
