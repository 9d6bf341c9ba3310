"""Audits a model before and after each method of mitigation. It is toolbias mitigate, with the workspace's files.

Reads:  a benchmark: the files given, or else data/toolbench_bias_queries.benchmark.json

Writes: data/mitigation/: a run folder for each audit, report.json and report.html
"""

import sys
from functools import wraps
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.cli.commands.mitigate import mitigate
from toolbench.cli.stage import BENCHMARK, MITIGATION, run_stage


@wraps(mitigate)
def main(*files: Path, out: Path | None = None, **flags: Any) -> int:
    files = files or (BENCHMARK.input(None),)
    if not flags.get("baseline"):
        flags.setdefault("ordering", "cycle")  # the study's
    return mitigate(*files, out=MITIGATION.output(out), **flags)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
