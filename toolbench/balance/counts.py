"""Where a group's turns are counted: in memory, in SQLite for the processes of a machine, or in Redis for several."""

import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from toolbench.balance.shares import Credits, take_turn
from toolbench.core.errors import InputError, needs_extra

FORMAT = 1
PATIENCE = 0.5  # seconds that a call waits for the store
PAUSE = 5.0  # seconds before a store that failed is tried again

_Turn = Callable[[Credits], str]
_REDIS_SCHEMES = ("redis://", "rediss://", "unix://")
_LOG = logging.getLogger("toolbench.balance")


class _CreditStore(Protocol):
    def update(self, group: str, turn: _Turn) -> str:
        """Apply `turn` to the group's credits, in one step as other processes see it."""


class Counts:
    """`place` is an SQLite file, a Redis URL, or None for memory. While a store is down, turns are counted here."""

    def __init__(self, place: str | Path | None = None) -> None:
        self._store = _store_at(place)
        self.is_remote = isinstance(self._store, _RedisStore)
        self._local: dict[str, Credits] = {}
        self._lock = threading.Lock()
        self._down_until: float | None = None

    def take(self, group: str, weights: Mapping[str, float], able: Collection[str]) -> str:
        """The member whose turn it is, as `take_turn` decides."""
        turn = partial(take_turn, weights=weights, able=able)
        with self._lock:
            return self._from_store(group, turn) or turn(self._local.setdefault(group, {}))

    def _from_store(self, group: str, turn: _Turn) -> str | None:
        is_paused = self._down_until is not None and time.monotonic() < self._down_until
        if self._store is None or is_paused:
            return None

        try:
            chosen = self._store.update(group, turn)
        except Exception as error:  # no fault of the store may cost a call
            if self._down_until is None:
                _LOG.warning("The shared counts cannot be used (%s), so this process counts alone for now", error)
            self._down_until = time.monotonic() + PAUSE
            return None

        if self._down_until is not None:
            _LOG.warning("The shared counts are in use again")
            self._down_until = None
        return chosen


def is_url(place: str) -> bool:
    return "://" in place


def _store_at(place: str | Path | None) -> _CreditStore | None:
    if place is None:
        return None
    if isinstance(place, Path) or not is_url(place):
        return _SqliteStore(Path(place).absolute())
    if not place.startswith(_REDIS_SCHEMES):
        raise InputError("counts: should be the path of an SQLite file, or a URL that starts with redis://")
    return _RedisStore(place)


class _SqliteStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connections: dict[int, sqlite3.Connection] = {}  # by process: one must not be used across a fork

    def update(self, group: str, turn: _Turn) -> str:
        connection = self._connections.get(os.getpid()) or self._connect()
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            row = connection.execute("SELECT credits FROM groups WHERE name = ?", [group]).fetchone()
            credits = json.loads(row[0]) if row else {}
            chosen = turn(credits)
            connection.execute("REPLACE INTO groups VALUES (?, ?)", [group, json.dumps(credits)])
        return chosen

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._connections[os.getpid()] = connection
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise sqlite3.DatabaseError(f"{self._path} has format {version}, which needs a newer toolbias")

        # Changing the journal does not wait for a lock, and processes that start together all try it.
        deadline = time.monotonic() + PATIENCE
        while not _set_journal(connection, is_last_try=time.monotonic() > deadline):
            time.sleep(0.005)

        connection.execute("PRAGMA synchronous = NORMAL")  # a power cut may lose the last turns, but not the file
        connection.execute("CREATE TABLE IF NOT EXISTS groups (name TEXT PRIMARY KEY, credits TEXT) WITHOUT ROWID")
        if version < FORMAT:
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def _set_journal(connection: sqlite3.Connection, is_last_try: bool) -> bool:
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError:
        if is_last_try:
            raise
        return False
    return True


class _RedisStore:
    def __init__(self, url: str) -> None:
        with needs_extra("redis", "Counting in Redis"):
            from redis import Redis

        try:
            self._client: Any = Redis.from_url(
                url, socket_timeout=PATIENCE, socket_connect_timeout=PATIENCE, retry=None
            )
        except ValueError:  # its message may quote the password
            raise InputError("counts: the Redis URL should look like redis://HOST:PORT/0") from None

    def update(self, group: str, turn: _Turn) -> str:
        key = f"toolbias:{FORMAT}:{group}"

        def transaction(pipeline: Any) -> str:
            """Redis runs it again if another process wrote the key meanwhile."""
            credits = json.loads(pipeline.get(key) or "{}")
            chosen = turn(credits)
            pipeline.multi()
            pipeline.set(key, json.dumps(credits))
            return chosen

        return str(self._client.transaction(transaction, key, value_from_callable=True))
