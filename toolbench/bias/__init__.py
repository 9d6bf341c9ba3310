"""Tool-selection bias: benchmarks of equivalent tools, the audit and its scores."""

from toolbench.bias.comparison import compare_runs
from toolbench.bias.design import Design
from toolbench.bias.loading import load_benchmark
from toolbench.bias.run import run_audit
from toolbench.bias.score import score_run
from toolbench.bias.table import trials_frame

__all__ = ["Design", "compare_runs", "load_benchmark", "run_audit", "score_run", "trials_frame"]
