"""The command behind toolbench/inference/qa_pipeline.py."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from cyclopts import App

from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.environment import EnvironmentFlags
from toolbench.cli.flags.reference import KEY_FLAGS, BackboneFlags, InheritedFlags, MitigationFlags, spelt
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.search import SearchFlags
from toolbench.cli.flags.values import Count, Switch
from toolbench.cli.shell import DONE, run_app, say, stop_incomplete
from toolbench.core.store import has_first_defaults, package_version
from toolbench.core.text import count
from toolbench.explain.perturbed.mapping import mapped, only_renames
from toolbench.formats.toolbench.tool_tree import ToolTree
from toolbench.inference.environments.base import Environment
from toolbench.inference.query_file import Task, read_tasks
from toolbench.inference.search.harness import Limits
from toolbench.inference.search.methods import parse_method
from toolbench.inference.search_job import SearchJob, first_tasks
from toolbench.inference.setting import SearchSetting
from toolbench.mitigation.forwarding import ask_selector, narrowed, predictions
from toolbench.mitigation.subset_files import write_predictions
from toolbench.models import prompts
from toolbench.models.base import Model, model_identity
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.options import RunOptions
from toolbench.runner.summary import describe_replies

app = App(name="qa_pipeline.py", version=package_version)


@app.default
def answer(
    *,
    input_query_file: Path,
    output_answer_file: Path,
    tool_root_dir: Path | None = None,
    method: str = "CoT@1",
    test_bias: Switch = False,
    study_settings: bool = True,
    limit: Count | None = None,
    system_prompt: str = "base",
    mapping: str = "_",
    baseline: Path | None = None,
    search_flags: SearchFlags = SearchFlags(),
    environment_flags: EnvironmentFlags = EnvironmentFlags(),
    backbone: BackboneFlags = BackboneFlags(),
    mitigating: MitigationFlags = MitigationFlags(),
    run_flags: RunFlags = RunFlags(),
    inherited: InheritedFlags = InheritedFlags(),
) -> int:
    """Answer a ToolBench query file. Flags may be spelt with _ or -. Repeat a command to resume it.

    Parameters
    ----------
    input_query_file
        A ToolBench query file.
    output_answer_file
        The folder that gets an answer file for each query.
    tool_root_dir
        A ToolBench tool tree. Without one, the definitions in the query file are used.
    method
        CoT@n, DFS_w2 (ranked), DFS_woFilter_w2 (DFSDT), Triage, or your own .py file.
    test_bias
        Stop at the first call, and run no tool.
    study_settings
        Under --test-bias, the reference's names for served models get the study's temperature, top-p and output limit.
    limit
        The number of entries. Clusters take turns, each with a query in all its orders. A higher limit extends the run.
    system_prompt
        base, similar, adjusted (or adj), or a text file.
    mapping
        One of the study's perturbations, such as desc-scramble_2. The number seeds it.
    baseline
        For a mapping that aims at one tool: the answers or the run that show the most and least chosen.
    """
    idle = list(mitigating.check())
    strategy = parse_method(method)
    tools = EnvironmentFlags() if test_bias else inherited.applied_to(environment_flags)
    tree = ToolTree(tool_root_dir) if tool_root_dir and tool_root_dir.is_dir() else None
    tasks = read_tasks(input_query_file, tree)
    options = run_flags.options()
    as_in_study = test_bias and study_settings and not has_first_defaults(output_answer_file)
    sampled = backbone.as_in_study() if as_in_study else backbone
    model = mitigating.load(backbone, as_in_study) if mitigating.forward else sampled.load()
    if limit:
        tasks = _limited(tasks, limit)
    if mapping not in ("", "_") or baseline:
        tasks = _mapped(tasks, mapping, baseline, output_answer_file)

    if test_bias:
        idle += [*spelt(environment_flags), *spelt(search_flags)]
    elif environment_flags.use_rapidapi_key and not tools.use_rapidapi_key:
        idle.append("--use_rapidapi_key")
    unused = [*backbone.unused(seeded=tools.is_seeded), *inherited.unused(tools), *idle]
    if unused:
        say(f"Note: these have no effect on this run: {', '.join(unused)}.")

    if mitigating.mitigation:
        tasks, options = _filtered(tasks, sampled, output_answer_file, options, run_flags.dry_run)
        if not mitigating.forward:
            say("Note: without --forward no task is answered, so the flags of the search have no effect.")
            return DONE

    simulated = output_answer_file / ".run" / "simulated"
    environment = tools.build(
        tasks,
        simulated,
        backbone.seed,
        tool_root_dir,
        toolbench_key=inherited.toolbench_key,
        rapidapi_key=inherited.rapidapi_key,
    )
    limits = Limits(first_call_only=True) if test_bias else search_flags.over(Limits())
    setting = SearchSetting(prompts.system_prompt(system_prompt), limits, environment)
    job = SearchJob(model, tasks, output_answer_file, strategy, setting)

    say(f"Model: {model.name}, {model.identity['protocol']} protocol, on {model.location}.")
    _show_settings(model)
    if sampled != backbone:
        say("Note: those that were not given are the study's. --no-study-settings leaves them out.")
    if tool_root_dir and not tree:
        say(f"Warning: {tool_root_dir} is not a folder, so the definitions in the query file are used.")
    if not test_bias:
        _show_environment(environment, tools)
    if run_flags.dry_run:
        _show_dry_run(job, options, test_bias)
        return DONE

    with model, closing(environment):
        progress = job.run(options.left_after(simulated, model))
        _show_outcomes(job, output_answer_file, test_bias)
    if not test_bias:
        _show_scoring_command(input_query_file, output_answer_file, tool_root_dir if tree else None)
    return stop_incomplete(progress.stopped, progress.failed) if progress.failed else DONE


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    return run_app(app, _without_empty_keys(words))


def _without_empty_keys(words: Sequence[str]) -> list[str]:
    """`--rapidapi_key $UNSET` reaches us as a flag with no value."""
    kept = []
    for word, following in pairwise([*words, "--"]):
        as_flag = "--" + word[2:].replace("-", "_")
        is_empty_key = as_flag in KEY_FLAGS and following.startswith("--")
        if not is_empty_key:
            kept.append(word)
    return kept


def _limited(tasks: Sequence[Task], limit: int) -> list[Task]:
    kept = first_tasks(tasks, limit)
    asked = {(task.group, task.query) for task in kept}
    in_every_order = sum((task.group, task.query) in asked for task in tasks)
    if in_every_order > len(kept):
        say(f"Note: the last query lacks some of its orders. --limit {in_every_order} has them all.")
    return kept


def _mapped(tasks: Sequence[Task], mapping: str, baseline: Path | None, folder: Path) -> list[Task]:
    """A folder that the first release began goes on as it began."""
    corrected = mapped(tasks, mapping, baseline)
    if not has_first_defaults(folder):
        return corrected

    as_begun = mapped(tasks, mapping, baseline, spares_job_words=False)
    if only_renames(mapping) and as_begun != corrected:
        say(
            "Warning: the descriptions were changed too. The release that began this folder also replaced words that "
            "state a tool's job. To measure names alone, run it into a new folder."
        )
    return as_begun


def _filtered(
    tasks: Sequence[Task], backbone: BackboneFlags, folder: Path, options: RunOptions, dry_run: bool
) -> tuple[list[Task], RunOptions]:
    """The tasks as the selector narrows them, and the options with what it left of the cap."""
    # It gets plain messages, whatever protocol the backbone would call tools with.
    selector_flags = replace(backbone, protocol=None if backbone.name.startswith("hf:") else "native")
    selector_folder = folder / ".run" / "selector"
    with selector_flags.load() as selector:
        _show_settings(selector)
        replies = ask_selector(tasks, CachedModel(selector, selector_folder, options, dry_run))

    if not dry_run:
        lists = folder / "subset_preds.jsonl"
        write_predictions(lists, predictions(tasks, replies))
        say(f"Wrote the lists of {selector.name} to {lists}.")

    filtered = [narrowed(task, reply, backbone.seed) for task, reply in zip(tasks, replies, strict=True)]
    emptied = sum(not task.listed for task in filtered)
    say(f"Queries for which it kept nothing: {emptied:,}.")
    return filtered, options.left_after(selector_folder, selector)


def _show_settings(model: Model) -> None:
    sent = model_identity(model).get("sent", {})
    settings = [f"{name} {json.dumps(value)}" for name, value in sent.items() if value is not None]
    say(f"Settings of {model.name}: {', '.join(settings) or 'none, so its defaults apply'}.")


def _show_environment(environment: Environment, flags: EnvironmentFlags) -> None:
    say(f"Note: {environment.note}")
    if "SERVICE_URL" in os.environ and not flags.service_url:
        say("Warning: SERVICE_URL is read only with --toolbench_key. To use it, give --service_url.")


def _show_dry_run(job: SearchJob, options: RunOptions, test_bias: bool) -> None:
    forecast = job.forecast(options)
    notes = job.notes()
    if not test_bias:
        notes.append("Only the first request of each query is counted; a search makes several.")
    show_forecast(forecast, notes)


def _show_outcomes(job: SearchJob, answers: Path, test_bias: bool) -> None:
    queries = len(job.cases)
    say(f"{queries - job.unanswered():,} of {count(queries, 'query', 'queries')} answered in {answers}.")

    summary = job.summary()
    for line in describe_replies(summary.to_json()):
        say(line)
    for note in job.notes():
        say(f"Note: {note}")
    warnings = summary.warnings() if test_bias else summary.troubles()
    for warning in warnings:
        say(f"Warning: {warning}")


def _show_scoring_command(query_file: Path, answers: Path, tree: Path | None) -> None:
    command = ["toolbias", "agent", str(query_file), "--answers", str(answers)]
    if tree:
        command += ["--tool-root-dir", str(tree)]
    say(f"To score and compare the methods in that folder: {shlex.join(command)}")
