"""Counts that processes share, in SQLite and in a real Redis."""

import logging
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.helpers import ROOT
from toolbench.balance import counts as counts_module
from toolbench.balance.counts import Counts

WEIGHTS = {"a": 5, "b": 2, "c": 1}
TAKE_TURNS = f"""
import sys
from toolbench.balance import counts

counts.PATIENCE = 60
shared = counts.Counts(sys.argv[1])
print(*(shared.take("search", {WEIGHTS}, "abc") for _ in range(100)))
"""


@contextmanager
def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    socket = Path("redis.sock")  # relative, since a socket's path must be short
    command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not socket.exists():
                assert process.poll() is None
                time.sleep(0.01)
            yield
        finally:
            process.terminate()


@pytest.fixture(params=["sqlite", "redis"])
def place(request):
    if request.param == "sqlite":
        yield str(Path("counts.db").absolute())
    else:
        with redis_server():
            yield f"unix://{Path('redis.sock').absolute()}"


def test_processes_of_one_call_each_take_turns(place):
    """Counting alone, each would give its call to the heaviest member."""
    assert Counter(Counts(place).take("search", WEIGHTS, WEIGHTS) for _ in range(16)) == {"a": 10, "b": 4, "c": 2}


def test_four_processes_at_once_lose_no_turn(place):
    command = [sys.executable, "-c", TAKE_TURNS, place]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    processes = [subprocess.Popen(command, cwd=ROOT, text=True, **pipes) for _ in range(4)]
    turns = Counter(word for process in processes for word in process.communicate()[0].split())
    assert turns == {"a": 250, "b": 100, "c": 50}


def test_calls_go_on_while_redis_is_down_and_sharing_resumes(monkeypatch, caplog):
    monkeypatch.setattr(counts_module, "PAUSE", 0)
    counts = Counts(f"unix://{Path('redis.sock').absolute()}")
    assert Counter(counts.take("search", WEIGHTS, WEIGHTS) for _ in range(8)) == WEIGHTS
    with redis_server():
        counts.take("search", WEIGHTS, WEIGHTS)

    down, up = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert "counts alone" in down
    assert "in use again" in up


@pytest.mark.parametrize("fault", ["not a database", "newer format", "locked"])
def test_calls_go_on_when_the_file_cannot_be_used(fault, monkeypatch, caplog):
    monkeypatch.setattr(counts_module, "PATIENCE", 0.01)
    if fault == "not a database":
        Path("counts.db").write_text("notes " * 100)
    holder = sqlite3.connect("counts.db", isolation_level=None)
    if fault != "not a database":
        holder.execute("BEGIN EXCLUSIVE" if fault == "locked" else "PRAGMA user_version = 2")

    counts = Counts("counts.db")
    assert Counter(counts.take("search", WEIGHTS, WEIGHTS) for _ in range(8)) == WEIGHTS
    assert caplog.text.count("counts alone") == 1
    holder.close()
