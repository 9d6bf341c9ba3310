"""A run folder: a versioned manifest and append-only logs of trials."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from toolbench.core.errors import InputError
from toolbench.core.files import checked, read_json, write_json
from toolbench.core.text import shorten
from toolbench.core.types import Json, Trial

T = TypeVar("T")
Identity = Mapping[str, object]
"""All that decides a run's replies. Each kind of run declares its own shape, which has a `kind`."""

FORMAT = 1
BATCHES = "batches"  # the subfolder for those that a provider has not given back yet
_DEFAULTS = 2  # which set of defaults a run's first command had at hand. The first release wrote no number
_DEPTH = 4  # of the deepest run in a command's folder
_SYNC_SECONDS = 2.0
_CHANGES_SHOWN = 3
_PLAIN_KEY = re.compile(rb'\{"key":"([ !#-\[\]-~]*)"')


class TrialLog:
    """One trial a line. A later line with the same key replaces an earlier one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._synced_at = 0.0
        self._ends_whole = False

    def append(self, trial: Trial) -> None:
        line = json.dumps(trial, default=vars, separators=(",", ":")).encode() + b"\n"
        with self._lock:
            if not self._ends_whole:
                self._drop_torn_line()
            self._ends_whole = False  # until the write is known to be whole
            self._write(line)
            self._ends_whole = True

    def history(self) -> Iterator[Trial]:
        """Every stored trial, replaced ones too, without holding them all in memory."""
        for number, line in enumerate(self._lines(), 1):
            try:
                yield Trial.from_json(json.loads(line))
            except (ValueError, TypeError, KeyError) as error:
                raise InputError(
                    f"{self.path}: line {number} is not a trial; delete that line and it will be run again"
                ) from error

    def __iter__(self) -> Iterator[Trial]:
        """The last trial of each key."""
        last_line = {_key_of(line): number for number, line in enumerate(self._lines())}
        for number, trial in enumerate(self.history()):
            if last_line.get(trial.key) == number:
                yield trial

    def _write(self, line: bytes) -> None:
        with self.path.open("ab", buffering=0) as file:
            while line:
                written = file.write(line)
                line = line[written:]
            if time.monotonic() - self._synced_at > _SYNC_SECONDS:
                os.fsync(file.fileno())
                self._synced_at = time.monotonic()

    def _lines(self) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from (line for line in file if line.endswith(b"\n"))

    def _drop_torn_line(self) -> None:
        if self.path.exists():
            os.truncate(self.path, sum(len(line) for line in self._lines()))


def _key_of(line: bytes) -> object:
    """Without parsing the rest, if the line is as we wrote it. `history` refuses one that is no trial."""
    if plain := _PLAIN_KEY.match(line):
        return plain[1].decode()
    try:
        key = json.loads(line)["key"]
    except (ValueError, TypeError, KeyError):
        return None
    return key if isinstance(key, str | int) else None


class Run:
    """`identity` holds what decides the replies, and must match to resume. `sessions` holds what may vary."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / "manifest.json"
        manifest = read_json(path)
        if not isinstance(manifest, dict) or not {"format", "identity", "sessions"} <= manifest.keys():
            raise InputError(f"{path}: not the manifest of a toolbias run")
        if manifest["format"] != FORMAT:
            raise InputError(f"{path}: run format {manifest['format']} needs a newer toolbias")
        self.identity: Json = manifest["identity"]
        self.sessions: list[Json] = manifest["sessions"]
        self.trials = self.log("trials")

    @property
    def kind(self) -> str | None:
        return self.identity.get("kind")

    def identity_as(self, shape: type[T]) -> T:
        return checked(shape, self.identity, self.folder / "manifest.json")

    def sessions_as(self, shape: type[T]) -> list[T]:
        return [checked(shape, session, self.folder / "manifest.json") for session in self.sessions]

    def plan_as(self, shape: type[T]) -> T:
        return checked(shape, self.plan(), self.folder / "plan.json")

    def log(self, name: str) -> TrialLog:
        return TrialLog(self.folder / f"{name}.jsonl")

    def check(self, identity: Identity) -> None:
        if self.kind != identity.get("kind"):
            raise InputError(f"{self.folder} holds a different run, of the kind '{self.kind}'; choose another folder")

        as_stored = json.loads(json.dumps(identity))
        changes = list(_differences(self.identity, as_stored, ""))
        if not changes:
            return
        shown = changes[:_CHANGES_SHOWN]
        if len(changes) > len(shown):
            shown.append(f"and {len(changes) - len(shown)} more")
        raise InputError(
            f"{self.folder} holds a different run: {'; '.join(shown)}. "
            "Undo the change to resume it, or choose another folder"
        )

    def plan(self) -> Json:
        """What the latest command set out to score, for a benchmark whose report covers that alone."""
        path = self.folder / "plan.json"
        if not path.exists():
            raise InputError(f"{self.folder}: the run was cut off before it could be scored; repeat its command")
        plan = read_json(path)
        if not isinstance(plan, dict) or plan.get("format") != FORMAT:
            raise InputError(f"{path}: not a plan, or one that needs a newer toolbias")
        return plan

    def save_plan(self, plan: Mapping[str, object]) -> None:
        write_json(self.folder / "plan.json", {"format": FORMAT, **plan}, indent=None)

    def record(self, **facts: object) -> None:
        """Add to what the manifest says about the current session."""
        self.sessions[-1].update(facts)
        _write_manifest(self.folder, self.identity, self.sessions)


def kind_of_series(folder: Path) -> str | None:
    """The kind of report in a folder that holds several runs."""
    path = folder / "report.json"
    holds_runs = any(folder.glob("*/manifest.json"))
    if not (holds_runs and path.is_file()):
        return None
    report = read_json(path)
    return report.get("kind") if isinstance(report, dict) else None


def find_run(folder: Path, identity: Identity) -> Run | None:
    """The run in `folder`, for reading, if there is one. A run with another identity is refused."""
    if not (folder / "manifest.json").exists():
        if (folder / "trials.jsonl").exists():
            raise InputError(f"{folder} holds trials but no manifest.json, so their settings are unknown")
        if kind := kind_of_series(folder):
            raise InputError(f"{folder} holds other runs and their '{kind}' report; choose another folder")
        return None
    run = Run(folder)
    try:
        run.check(identity)
    except InputError:
        answered = any(trial.replies or trial.outcome != "error" for trial in run.trials.history())
        if answered or any(folder.glob("answers/*.json")) or any(folder.glob(f"{BATCHES}/*.json")):
            raise
        return None  # no request ever got an answer, so there is nothing to mix and the settings may be put right
    return run


@contextmanager
def open_run(folder: Path, identity: Identity, **facts: object) -> Iterator[Run]:
    """Start or resume a run, as its only writer."""
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"{folder} is in use by another process") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a run folder: {error.strerror}") from error
    try:
        run = find_run(folder, identity)
        if run is None:
            (folder / "trials.jsonl").unlink(missing_ok=True)
            _write_manifest(folder, identity, [])
            run = Run(folder)
        started = datetime.now(UTC).isoformat(timespec="seconds")
        run.sessions.append({"started": started, "toolbias": package_version(), "defaults": _DEFAULTS})
        run.record(**facts)
        yield run
    finally:
        lock.release()


def _write_manifest(folder: Path, identity: Identity, sessions: list[Json]) -> None:
    write_json(folder / "manifest.json", {"format": FORMAT, "sessions": sessions, "identity": identity})


def package_version() -> str:
    try:
        return version("toolbias")
    except PackageNotFoundError:
        return "not installed"


def _differences(old: Any, new: Any, place: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{place}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(old, new, place)
    elif old != new:
        was = _brief(old)
        now = _brief(new)
        yield f"{place} changed" if was == now else f"{place} was {was}, now {now}"


def _list_differences(old: list[Any], new: list[Any], place: str) -> Iterator[str]:
    if len(old) != len(new):
        yield f"{place} had {len(old)} entries, now {len(new)}"
        return
    for index, (before, after) in enumerate(zip(old, new, strict=True)):
        label = before.get("id", index) if isinstance(before, dict) else index
        yield from _differences(before, after, f"{place}[{label}]")


def _brief(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 50)


def is_run(path: Path) -> bool:
    return (path / "manifest.json").is_file()


def runs_under(folder: Path) -> Iterator[Path]:
    """The run folders in `folder`, itself first."""
    for depth in range(_DEPTH):
        for manifest in folder.glob("*/" * depth + "manifest.json"):
            yield manifest.parent


def has_first_defaults(folder: Path) -> bool:
    """Whether the first release began any run in this folder."""
    for path in runs_under(folder):
        with suppress(InputError):  # another program's manifest
            sessions = Run(path).sessions
            if sessions and "defaults" not in sessions[0]:
                return True
    return False
