"""toolbias agent"""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.agents.gathering import gather
from toolbench.agents.judging import AnswerJudge
from toolbench.agents.run import AgentBenchmark, AgentJob, identity_of
from toolbench.agents.score import AgentScorer
from toolbench.agents.tables import Tables
from toolbench.agents.tasks import TaskSet, read_task_set
from toolbench.agents.worlds import Half, bundled_files
from toolbench.cli.flags.environment import EnvironmentFlags
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import JudgeFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.search import SearchFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import Count, Names, Paths
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.running import report_runs, run_and_report
from toolbench.cli.shell import DONE, say, stop_incomplete
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.formats.toolbench.tool_tree import ToolTree
from toolbench.inference.environments.base import Environment
from toolbench.inference.search.methods import DEFAULT_METHODS, parse_methods
from toolbench.inference.setting import SearchSetting
from toolbench.models import prompts
from toolbench.models.base import Model, folder_name
from toolbench.runner.options import RunOptions


@keeps_defaults
def agent(
    *files: Path,
    method: Annotated[Names, Parameter(alias="--methods")] = (),
    out: Path | None = None,
    limit: Count | None = None,
    split: Half | None = None,
    ids: Path | None = None,
    tool_root_dir: Path | None = None,
    answers: Paths = (),
    judge_repeats: Count = 1,
    system_prompt: str | None = None,
    seed: int = 0,
    figures: bool = True,
    search_flags: SearchFlags = SearchFlags(),
    model_flags: ModelFlags = ModelFlags(),
    environment_flags: EnvironmentFlags = EnvironmentFlags(),
    judge_flags: JudgeFlags = JudgeFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Compare search strategies on tasks of several calls. Repeat a command to resume it.

    Parameters
    ----------
    files
        ToolBench query files, or world files. The bundled tasks if none is given.
    method
        CoT@n, DFS_w2 (ranked), DFS_woFilter_w2 (DFSDT), Triage, or your own .py file. One of each if not given.
    out
        The run folder, which gets report.json and report.html. One under runs/ if not given.
    limit
        The number of tasks. All if not given; a higher limit extends the run.
    split
        One half of the bundled tasks.
    ids
        A StableToolBench id file: only its tasks are run.
    tool_root_dir
        A ToolBench tool tree. Without one, the definitions in the query file are used.
    answers
        Score these folders of ToolBench answer files, or of ToolEval's converted ones, and run nothing.
    judge_repeats
        How often the judge reads each answer.
    system_prompt
        base (the default), similar, adjusted, or a text file.
    seed
        Decides a local model's samples, and which calls are made to fail.
    figures
        Save the charts as PNG and PDF too.
    """
    options = run_flags.options()
    judge_model = judge_flags.load(seed)
    if judge_repeats > 1 and not judge_model:
        raise InputError("--judge-repeats needs --judge")
    judge = AnswerJudge(judge_model, judge_repeats) if judge_model else None

    if answers:
        refuse_given("has no effect with --answers", search_flags, model_flags, environment_flags)
        if method or system_prompt or run_flags.dry_run:
            raise InputError("--answers takes no --method, --system-prompt or --dry-run")
        if (ids or limit or tool_root_dir) and not (files or split):
            raise InputError("with --answers, --ids, --limit and --tool-root-dir need the query file")
        known_tasks = _read_tasks(files, split, ids, limit, tool_root_dir) if files or split else None
        with judge_model or nullcontext():
            return _score_answers(answers, known_tasks, out, options, judge, figures)

    tasks = _read_tasks(files, split, ids, limit, tool_root_dir)
    methods = parse_methods(method or DEFAULT_METHODS)
    model = model_flags.load_sampling(seed)
    if seed and not (environment_flags.is_seeded or _is_local(model) or _is_local(judge_model)):
        say("Note: --seed has no effect on a served model. For a fresh run, choose another --out.")

    def setting_in(folder: Path) -> SearchSetting:
        environment = _environment(environment_flags, tasks, folder, seed, tool_root_dir)
        prompt = prompts.system_prompt(system_prompt or "base")
        return SearchSetting(prompt, search_flags.over(tasks.limits), environment)

    # A simulator needs the folder, which is named after the setting. Its identity is the same in any folder.
    folder = model_flags.defaults.folder(out, _folder_name(model, setting_in(Path()), files))
    job = AgentJob(model, folder, tasks, methods, setting_in(folder), judge)
    with judge_model or nullcontext(), arguments_from(first_call_only="--test_bias"):
        return run_and_report(AgentBenchmark(job), options, dry_run=run_flags.dry_run, figures=figures)


def _score_answers(
    sources: Sequence[Path],
    tasks: TaskSet | None,
    out: Path | None,
    options: RunOptions,
    judge: AnswerJudge | None,
    figures: bool,
) -> int:
    fingerprint = digest([str(path.resolve()) for path in sources])
    folder = out or Path("runs") / f"answers-{fingerprint[:8]}"
    with arguments_from(first_call_only="--test_bias"):
        gather(sources, tasks, folder, options, judge)

    result = report_runs(AgentScorer(), [folder], folder, figures)
    return stop_incomplete(result["stopped"], 0) if result["stopped"] else DONE


def _read_tasks(
    files: tuple[Path, ...], split: Half | None, ids: Path | None, limit: int | None, tree: Path | None
) -> TaskSet:
    if files and split:
        raise InputError("--split is for the bundled tasks")
    if tree and not tree.is_dir():
        raise InputError(f"--tool-root-dir {tree}: not a folder")

    tasks = read_task_set(files or bundled_files(split), ToolTree(tree) if tree else None)
    if tree and tasks.worlds:
        raise InputError("--tool-root-dir is for ToolBench queries")
    if ids:
        tasks = tasks.among(ids)
    return tasks.first(limit)


def _is_local(model: Model | None) -> bool:
    return model is not None and model.name.startswith("hf:")


def _environment(flags: EnvironmentFlags, tasks: TaskSet, folder: Path, seed: int, tree: Path | None) -> Environment:
    if not tasks.worlds:
        return flags.build(tasks.tasks, folder / "simulated", seed, tree)
    refuse_given("is for ToolBench queries", flags, but=["failure_rate"])
    return flags.failing(Tables(tasks.worlds), seed)


def _folder_name(model: Model, setting: SearchSetting, files: Sequence[Path]) -> str:
    identity = {**identity_of(model, setting), "files": [str(path.resolve()) for path in files]}
    return f"agent-{folder_name(model, identity)}"
