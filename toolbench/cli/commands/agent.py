"""toolbias agent"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.agents.run import Contest, Judge, gather, identity_of
from toolbench.agents.score import Results
from toolbench.agents.tasks import TaskSet, read_task_set
from toolbench.agents.view import describe_agents
from toolbench.agents.worlds import Half, Tables, bundled_files
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.environment import EnvironmentFlags
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import JudgeFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.search import SearchFlags
from toolbench.cli.flags.values import Count, Names, Paths
from toolbench.cli.shell import DONE, publish, say, stop_incomplete
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.types import Json
from toolbench.formats.toolbench.tool_tree import ToolTree
from toolbench.inference.search.methods import DEFAULT_METHODS, parse_method
from toolbench.inference.search_job import Setting
from toolbench.models import prompts
from toolbench.models.base import folder_name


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
        Score these folders of ToolBench answer files, and run nothing.
    judge_repeats
        How often the judge reads each answer.
    system_prompt
        base (the default), similar, adjusted, or a text file.
    seed
        Decides a local model's samples, and which calls are made to fail.
    figures
        Save the charts as PNG and PDF too.
    """
    options, judging = run_flags.options(), judge_flags.load(seed)
    if judge_repeats > 1 and not judging:
        raise InputError("--judge-repeats needs --judge")
    judge = Judge(judging, judge_repeats) if judging else None
    if answers:
        refuse_given("has no effect with --answers", search_flags, model_flags, environment_flags)
        if method or system_prompt or run_flags.dry_run:
            raise InputError("--answers takes no --method, --system-prompt or --dry-run")
        if (ids or limit or tool_root_dir) and not (files or split):
            raise InputError("with --answers, --ids, --limit and --tool-root-dir need the query file")
        folder = out or Path("runs") / f"answers-{digest([str(path.resolve()) for path in answers])[:8]}"
        gather(
            answers, _tasks(files, split, ids, limit, tool_root_dir) if files or split else None, folder, options, judge
        )
        report = publish_agents([folder], folder, figures)
        return stop_incomplete(report["stopped"], 0) if report["stopped"] else DONE

    tasks = _tasks(files, split, ids, limit, tool_root_dir)
    methods = list({found.stem: found for found in map(parse_method, method or DEFAULT_METHODS)}.values())
    model = model_flags.load_sampling(seed)

    if seed and not (environment_flags.is_seeded or any(m and m.name.startswith("hf:") for m in (model, judging))):
        say("Note: --seed has no effect on a served model. For a fresh run, choose another --out.")

    def setting(folder: Path) -> Setting:
        if tasks.worlds:
            refuse_given("is for ToolBench queries", environment_flags, but=["failure_rate"])
            environment = environment_flags.failing(Tables(tasks.worlds), seed)
        else:
            environment = environment_flags.build(tasks.tasks, folder / "simulated", seed, tool_root_dir)
        return Setting(prompts.system_prompt(system_prompt or "base"), search_flags.over(tasks.limits), environment)

    sources = {"files": [str(path.resolve()) for path in files]}
    folder = out or Path("runs") / f"agent-{folder_name(model, identity_of(model, setting(Path())) | sources)}"
    contest = Contest(model, tasks, methods, setting(folder), folder)
    if run_flags.dry_run:
        steps = f"Only each search's first request is counted. It may make {contest.setting.limits.queries}."
        show_forecast(contest.forecast(options), [contest.setting.environment.note, steps])
        return DONE
    contest.run(options, judge)
    report = publish_agents([folder], folder, figures)
    missing = sum(scores["missing"] for scores in report["methods"].values())
    return DONE if report["complete"] else stop_incomplete(report["stopped"], missing)


def publish_agents(runs: Sequence[Path], folder: Path, figures: bool) -> Json:
    results = Results(*runs)
    publish(folder, report := results.to_json(), describe_agents(results, report), figures)
    return report


def _tasks(
    files: tuple[Path, ...], split: Half | None, ids: Path | None, limit: int | None, tree: Path | None
) -> TaskSet:
    if files and split:
        raise InputError("--split is for the bundled tasks")
    if tree and not tree.is_dir():
        raise InputError(f"--tool-root-dir {tree}: not a folder")
    tasks = read_task_set(files or bundled_files(split), ToolTree(tree) if tree else None)
    if tree and tasks.worlds:
        raise InputError("--tool-root-dir is for ToolBench queries")
    return (tasks.among(ids) if ids else tasks).first(limit)
