"""toolbias mitigate"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from toolbench.bias import Design
from toolbench.bias.orderings import Ordering
from toolbench.bias.run import AuditSeries, default_folder
from toolbench.bias.score import open_audit, ordering_of
from toolbench.bias.weights import read_weights
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.defaults import RUNS
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.given import given, refuse_given
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.training import TrainingFlags
from toolbench.cli.flags.values import SEVERAL, Count, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.shell import DONE, finish, publish
from toolbench.core.errors import InputError
from toolbench.core.store import is_run
from toolbench.core.text import count
from toolbench.mitigation.adapter import AdapterTraining
from toolbench.mitigation.lessons import bundled_practice
from toolbench.mitigation.methods import OfferPlanner, SeriesSelector, needs_selector, takes_weights
from toolbench.mitigation.result import Fix, MitigationReport
from toolbench.mitigation.run import BeforeAndAfter
from toolbench.mitigation.selector import TEMPERATURE
from toolbench.mitigation.snippet import SelectorSettings, deployment
from toolbench.mitigation.view import describe_mitigation
from toolbench.models import prompts
from toolbench.models.base import BatchModel, Model


@keeps_defaults
def mitigate(
    *files: Path,
    methods: Annotated[tuple[Fix, ...], SEVERAL, Parameter(alias="--method")] = (),
    weights: Path | None = None,
    selector_model: Annotated[str | None, Parameter(name="--selector")] = None,
    selector_url: str | None = None,
    probes: Annotated[int, Parameter(validator=Number(gte=0))] = 10,
    baseline: Path | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    ordering: Ordering | None = None,
    system_prompt: str = "base",
    seed: int = 0,
    figures: bool = True,
    definitions: Paths = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
    training_flags: TrainingFlags = TrainingFlags(),
) -> int:
    """Audit a model before and after a fix, show what the fix costs, and give the code to deploy it.

    Parameters
    ----------
    files
        Benchmark files, or the study's cluster and query files. If none is given, the baseline's benchmark, or else
        the bundled one.
    methods
        Any of merge (one neutral tool for each cluster), filter (a CPU filter, then turns), rotate (turns alone),
        normalise, study (a model filter, then a draw), study-balanced and train (an adapter for an hf: model). The
        first is the one to deploy. merge, filter and rotate if not given.
    weights
        A JSON or YAML map from tool ids to their target weights. Equal if not given.
    selector_model
        provider:name of the model that filters for the study's method. The audited model if not given.
    selector_url
        The selector's server.
    probes
        Requests for each cluster that offer distractors, to count picks of a wrong tool.
    baseline
        The folder of an audit with the same benchmark and settings, to use and extend as the one before.
    out
        The folder for the runs, report.json and report.html. One under runs/ if not given.
    limit
        Queries per cluster. All if not given.
    ordering
        As for an audit. That of the baseline, or else alternating, if not given.
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides the order of queries, the distractors, the draws and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    definitions
        Tool files with fresh definitions for a saved benchmark, which keeps its groups and queries. For a cluster
        file, the ToolBench query files or tool tree that give its endpoints' parameters.
    """
    defaults = model_flags.defaults
    methods = tuple(dict.fromkeys(methods)) or defaults.fixes
    if baseline and is_run(baseline) and not (files or definitions):
        _, audited = open_audit(baseline)
        benchmark = audited.benchmark
    else:
        benchmark = read_benchmark(files, definitions, defaults.edition)
    _refuse_idle_flags(methods, selector_model, selector_url, weights)
    if "filter" not in methods:
        refuse_given("is for the method filter", embedder_flags)
    if "train" not in methods:
        refuse_given("is for the method train", training_flags)

    ordering = ordering or ordering_of(baseline) or defaults.ordering
    system_text = prompts.system_prompt(system_prompt)
    model = model_flags.load(seed)
    design = Design(benchmark, system_text, ordering, seed).for_model(model)
    root = defaults.folder(out, f"mitigate-{default_folder(model, design).name}")
    series = AuditSeries(root, limit, run_flags.options(may_batch=True))
    refuse_run_folder(root, "mitigation")

    selector = None
    selector_settings = None
    if any(needs_selector(method) for method in methods):
        selector_flags = _selector_flags(selector_model, selector_url, model_flags)
        with arguments_from(base_url="--selector-url"):
            selector = SeriesSelector(selector_flags.load_for_text(seed, TEMPERATURE), series, not selector_model)
        selector_settings = _settings_of(selector.model, selector_flags)
    groups = [[tool.id for tool in cluster.tools] for cluster in benchmark.clusters]
    target_weights = read_weights(weights, groups) if weights else {}
    planner = OfferPlanner(benchmark, seed, selector, target_weights, embedder_flags.load_filter)

    training = None
    if "train" in methods:
        practice = read_benchmark(training_flags.train_on, ()) if training_flags.train_on else bundled_practice()
        training = training_flags.training(model, practice, benchmark, seed, out or RUNS)

    experiment = BeforeAndAfter(model, design, planner, probes, series, training, training_flags.near_misses)
    baseline = baseline or series.folder_for("before", model, design)
    if run_flags.dry_run:
        notes = ["At most: a method's requests are counted with all their tools, and as not run."]
        if training:
            notes.append(_describe_training(training))
        show_forecast(experiment.forecast(methods, baseline), notes)
        return DONE

    code = deployment(methods, benchmark, target_weights, selector_settings, embedder_flags.filter_options())
    with ExitStack() as models:
        models.enter_context(model)
        if selector:
            models.enter_context(selector.model)
        report = experiment.run(methods, baseline, code)
    publish(root, report, describe_mitigation(report), figures)
    return finish(_count_failures(report))


def _refuse_idle_flags(
    methods: Sequence[Fix], selector: str | None, selector_url: str | None, weights: Path | None
) -> None:
    is_selector_idle = selector and not any(needs_selector(method) for method in methods)
    is_url_idle = selector_url and not selector
    if is_selector_idle or is_url_idle:
        raise InputError("--selector is for the study's methods, and --selector-url needs it")
    if weights and not any(takes_weights(method) for method in methods):
        raise InputError("--weights is for merge, and for the methods that take turns")


def _describe_training(training: AdapterTraining) -> str:
    lessons = f"{count(training.preset.lists, 'list')} from {count(len(training.clusters), 'cluster')}"
    return f"The adapter is trained on {lessons}, into {training.folder}. Its near misses are not counted."


def _selector_flags(name: str | None, url: str | None, audited: ModelFlags) -> ModelFlags:
    return ModelFlags(model=name, base_url=url) if name else audited.without_choosing()


def _settings_of(selector: Model, flags: ModelFlags) -> SelectorSettings:
    """Those that load it again, less what may hold a key."""
    options = given(replace(flags.without_secrets(), model=None, extra_body=None))
    if isinstance(selector, BatchModel):
        options = {"choice": "sample", "temperature": TEMPERATURE, **options}
    return SelectorSettings(selector.name, options)


def _count_failures(report: MitigationReport) -> int:
    after = [method["audit"] for method in report["methods"].values()]
    return sum(audit["outcomes"]["error"] for audit in [report["before"], *after])
