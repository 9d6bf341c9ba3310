"""Two waits beside those of the first release, whose tree is in RELEASE: python -m benchmarks.since_release RELEASE"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts

from benchmarks.machine import write_random

_ROOT = Path(__file__).parents[1]
_TINY = (49_152, 16, 16, 1, 2, 1)  # with SmolLM2's vocabulary


def _importing(tree: Path, **more: str) -> dict[str, str]:
    return {**os.environ, "PYTHONPATH": str(tree.resolve()), **more}


def outside_the_network(tree: Path, model: str, *scoring: str) -> dict[str, float]:
    """On one thread, where CPU time is the time that it takes."""
    command = [sys.executable, str(_ROOT / "benchmarks" / "outside.py"), model, *scoring]
    environment = _importing(tree, OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return dict(json.loads(printed))


def until_first_delta(tree: Path, *flags: str) -> float:
    """The seconds until an audit first prints a δ. The release prints none before its end."""
    command = [sys.executable, "-m", "toolbench.cli", "audit", *flags]
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=_importing(tree), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            for line in process.stdout or ():
                if "δ_API" in line:
                    process.kill()
                    return time.perf_counter() - start
    raise SystemExit(f"the audit printed no δ in {tree}")


def main(release: Path, outside: bool = True, quick: bool = True) -> None:
    if outside:
        with TemporaryDirectory() as folder:
            model = write_random(Path(folder), _TINY, "cpu")
            before = outside_the_network(release, model)["outside"]
            print(f"Outside the network, the release (masked): {before:.2f} s", flush=True)
            for scoring in ("masked", "whole"):
                spent = outside_the_network(_ROOT, model, scoring)
                share = spent["outside"] / before
                softmax = f"{spent['softmax']:.2f} s of softmax on the device"
                print(f"Now ({scoring}): {spent['outside']:.2f} s, {share:.0%} of that, and {softmax}", flush=True)

    if quick:
        before = until_first_delta(release, "--limit", "10")  # the flags of each tree's `make audit`
        print(f"A quick audit, the release: {before:.0f} s", flush=True)
        first = until_first_delta(_ROOT, "--quick")
        print(f"Now: the first cluster after {first:.1f} s, {first / before:.0%} of that")


if __name__ == "__main__":
    cyclopts.run(main)
