"""Starts Ray, runs a sweep on it, and then an audit in which a worker is killed. Run it only through `sealed`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from toolbench.cli import main
from toolbench.core.store import TrialLog


def workers():
    titles = {int(path.parent.name): path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline")}
    return sorted(pid for pid, title in titles.items() if title.startswith(b"ray::Worker"))


def killing(append):
    alive = workers()
    assert len(alive) == 2

    def first_kill(log, trial):
        if len(alive) == 2:
            os.kill(alive.pop(0), signal.SIGKILL)
        append(log, trial)

    return first_kill


if __name__ == "__main__":
    flags = [*sys.argv[1:], "--no-figures", "--workers"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = os.environ["HOME"] = folder
        ray = Path(sys.executable).with_name("ray")
        subprocess.run([ray, "get-auth-token", "--generate"], check=True, capture_output=True)
        assert main(["audit", *flags, "2", "--out", "no-cluster"]) == 2
        start = (
            "start --head --disable-usage-stats --include-dashboard=false --num-cpus=2 --object-store-memory=80000000"
        )
        subprocess.run([ray, *start.split()], check=True)
        assert main(["audit", *flags, "3", "--out", "too-many"]) == 2
        assert main(["sweep", *flags, "2", "--k", "2", "3", "--out", "sweep"]) == 0
        TrialLog.append, before = killing(TrialLog.append), workers()
        assert main(["audit", *flags, "2", "--out", "spread"]) == 0
        assert before[0] not in workers()
