"""The comparison of search strategies, for a program or a notebook."""

from collections.abc import Sequence
from pathlib import Path

from toolbench.agents.judging import AnswerJudge
from toolbench.agents.result import AgentResult
from toolbench.agents.run import AgentBenchmark, AgentJob
from toolbench.agents.tables import Tables
from toolbench.agents.tasks import read_task_set
from toolbench.agents.worlds import bundled_files
from toolbench.core.errors import refuse_below
from toolbench.inference.environments.offline import Offline
from toolbench.inference.search.methods import DEFAULT_METHODS, parse_methods
from toolbench.inference.setting import SearchSetting
from toolbench.models.base import Model, refuse_exact
from toolbench.models.prompts import prompt
from toolbench.runner.benchmark import run_benchmark
from toolbench.runner.options import RunOptions


def run_agents(
    model: Model,
    folder: Path | str,
    *files: Path | str,
    methods: Sequence[str] = DEFAULT_METHODS,
    limit: int | None = None,
    judge: Model | None = None,
    options: RunOptions | None = None,
) -> AgentResult:
    """Run what `folder` lacks, and give the contents of report.json.

    `files` are worlds or ToolBench queries, or else the bundled tasks. No real API is called.
    """
    refuse_below(1, limit=limit)
    refuse_exact(model)

    paths = [Path(file) for file in files] or bundled_files(None)
    tasks = read_task_set(paths).first(limit)
    environment = Tables(tasks.worlds) if tasks.worlds else Offline(None)
    setting = SearchSetting(prompt("base"), tasks.limits, environment)

    strategies = parse_methods(methods or DEFAULT_METHODS)
    job = AgentJob(model, Path(folder), tasks, strategies, setting, AnswerJudge(judge, 1) if judge else None)
    return run_benchmark(AgentBenchmark(job), options)
