"""toolbias mitigate"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from toolbench.balance import Balancer
from toolbench.bias import Design
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.run import AuditSeries, default_folder
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import SEVERAL, Count, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import DONE, finish, publish
from toolbench.core.errors import InputError
from toolbench.core.files import read_data, validate
from toolbench.mitigation import selector
from toolbench.mitigation.methods import Fix, Planner
from toolbench.mitigation.run import BeforeAndAfter
from toolbench.mitigation.snippet import snippet
from toolbench.mitigation.view import describe_mitigation
from toolbench.models import prompts
from toolbench.runner.cached_model import CachedModel
from toolbench.runner.forecast import added_up, forecast


def mitigate(
    *files: Path,
    methods: Annotated[tuple[Fix, ...], SEVERAL, Parameter(alias="--method")] = ("filter", "rotate"),
    weights: Path | None = None,
    selector_model: Annotated[str | None, Parameter(name="--selector")] = None,
    selector_url: str | None = None,
    probes: Annotated[int, Parameter(validator=Number(gte=0))] = 10,
    baseline: Path | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    system_prompt: str = "base",
    seed: int = 0,
    figures: bool = True,
    definitions: Paths = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Audit a model before and after a fix, show what the fix costs, and give the code to deploy it.

    Parameters
    ----------
    files
        Benchmark files, or the study's cluster and query files. The bundled benchmark if none is given.
    methods
        Any of filter (a CPU filter, then turns), rotate (turns alone), normalise, study (a model filter, then a draw)
        and study-balanced. The first is the one to deploy. filter and rotate if not given.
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
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides the order of queries, the distractors, the draws and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    methods, benchmark = tuple(dict.fromkeys(methods)), read_benchmark(files, definitions)
    by_model = any(method.startswith("study") for method in methods)
    if (selector_model and not by_model) or (selector_url and not selector_model):
        raise InputError("--selector is for the study's methods, and --selector-url needs it")
    if weights and set(methods) <= {"study", "normalise"}:
        raise InputError("--weights is for the methods that take turns")
    design, model = Design(benchmark, prompts.system_prompt(system_prompt), seed=seed), model_flags.load(seed)
    name = default_folder(model, design).name
    series = AuditSeries(out or Path("runs") / f"mitigate-{name}", limit, run_flags.options())
    refuse_run_folder(series.root, "mitigation")
    with arguments_from(base_url="--selector-url"):
        flags = (
            ModelFlags(model=selector_model, base_url=selector_url)
            if selector_model
            else model_flags.without_choosing()
        )
        judge = cache(lambda: flags.load_for_text(seed, selector.TEMPERATURE))
        if by_model:
            judge()

    def asker() -> CachedModel:
        options = series.options_for(judge(), series.root / "selector")
        return CachedModel(
            judge(), series.root / "selector", replace(options, price=None) if selector_model else options
        )

    planner = Planner(benchmark, seed, asker, _read_weights(weights, benchmark) if weights else {})
    trial, before = (
        BeforeAndAfter(model, design, planner, probes, series),
        baseline or series.root / f"before-{name[-8:]}",
    )
    if run_flags.dry_run:
        cases = [*trial.cases, *(case for case, _ in trial.probes.values())]
        again, once = (forecast(model, part, series.options.price) for part in (cases, cases[len(trial.cases) :]))
        parts = [
            series.forecast(model, design, before),
            once,
            *[again] * (len(methods) + by_model),
        ]
        show_forecast(
            added_up(parts), ["At most: a method's requests are counted with all their tools, and as not run."]
        )
        return DONE
    planner.open(methods)
    report = trial.run(methods, before)
    report["snippet"] = snippet(methods[0], benchmark, planner.weights, selector_model or model.name)
    publish(series.root, report, describe_mitigation(report), figures)
    audits = [report["before"], *(entry["audit"] for entry in report["methods"].values())]
    return finish(sum(audit["outcomes"]["error"] for audit in audits))


def _read_weights(path: Path, benchmark: ClusterSet) -> dict[str, float]:
    weights = validate(dict[str, float], read_data(path), path)
    if unknown := weights.keys() - {tool.id for cluster in benchmark.clusters for tool in cluster.tools}:
        raise InputError(f"{path}: no tool has the id {min(unknown)}")
    for ids in ([tool.id for tool in cluster.tools] for cluster in benchmark.clusters):
        try:
            Balancer([ids], weights={key: weights[key] for key in ids if key in weights})
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return weights
