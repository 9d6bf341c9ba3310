"""A real kill -9 before each request and each change to the folder, from submitting a batch to closing it."""

import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import replace
from itertools import count

import httpx2
from tqdm import tqdm

from tests.batches.conftest import without_certificates
from tests.helpers import ROOT
from toolbench.models.hosted.connection import Connection


def run_until_killed(errand, last_step):
    steps = count(1)

    def step():
        if next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def watch_files(event, arguments):
        is_change = event in ("os.rename", "os.remove") or (event == "open" and arguments[1] == "a")
        path = str(arguments[1 if event == "os.rename" else 0]) if is_change else ""
        if ("batches/" in path or "trials" in path) and not path.endswith(".tmp"):
            step()

    send = Connection._send

    def watched_send(*arguments, **options):
        step()
        return send(*arguments, **options)

    Connection._send = watched_send
    httpx2.create_ssl_context = without_certificates
    tqdm.set_lock(threading.RLock())  # its own would be left behind by the kill
    sys.addaudithook(watch_files)
    errand.run()
    assert errand.run().is_complete


def test_a_kill_at_any_step_neither_loses_nor_resubmits_a_batch(errand, server, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # so that the imports are made once, before the forks
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "httpcore2", "openai.resources", "anthropic.resources"])
    server.ends_at_once = True
    seen = set()

    for last_step in count(1):
        server.batches.clear()
        server.calls.clear()
        own = replace(errand, folder=tmp_path / str(last_step), size=2)
        process = processes.Process(target=run_until_killed, args=(own, last_step))
        process.start()
        process.join()
        if process.exitcode == 0:
            break

        assert process.exitcode == -signal.SIGKILL
        has_id = any("batch_0" in path.read_text() for path in own.folder.glob("batches/*.json"))
        seen.add((len(server.batches), has_id, len(own.trials)))
        assert own.run().is_complete or own.run().is_complete, last_step
        assert server.sizes == [2], last_step
        own.assert_done_once(server)

    # Before it was accepted, before its id was stored, before collecting, half way, and before and after closing it.
    assert seen == {(0, False, 0), (1, False, 0), (1, True, 0), (1, True, 1), (1, True, 2), (1, False, 2)}
