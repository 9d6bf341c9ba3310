"""Room on disk for work that would not fit in memory."""

import sqlite3
import weakref

_CACHE_KILOBYTES = 32_000


def scratch_database(owner: object) -> sqlite3.Connection:
    """A database in a nameless temporary file, which goes when its owner does."""
    database = sqlite3.connect("", check_same_thread=False)
    database.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
    database.execute("PRAGMA journal_mode = OFF")
    weakref.finalize(owner, database.close)
    return database
