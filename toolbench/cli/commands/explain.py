"""toolbias explain"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Fraction, Paths
from toolbench.cli.shell import DONE, publish, stop_incomplete
from toolbench.core.names import distinct
from toolbench.explain import explanation
from toolbench.explain.explanation_view import describe_explanation
from toolbench.explain.rewording import read_rewording
from toolbench.models import prompts
from toolbench.models.base import folder_name


def explain(
    *files: Path,
    tool: str,
    try_: Annotated[tuple[Path, ...], Parameter(name="--try", negative=(), show_default=False, json_list=False)] = (),
    cluster: str | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    system_prompt: str = "base",
    seed: int = 0,
    margin: Fraction = DEFAULT_MARGIN,
    figures: bool = True,
    definitions: Paths = (),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Find by experiment why a model passes over one tool. Repeat a command to resume it.

    Parameters
    ----------
    files
        Benchmark files, such as the one that an audit of your own tools saved. The bundled benchmark if none is given.
    tool
        The tool's id, or its name.
    try_
        A rewording to test: its description as text, or any of name, description and parameters as JSON or YAML.
        May be repeated.
    cluster
        The cluster, if the tool is in several.
    out
        The run folder, which gets report.json and report.html. One under runs/ if not given.
    limit
        Queries to use. All if not given; a higher limit extends the run.
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides a local model's samples.
    margin
        The change in share that counts.
    figures
        Save the chart as PNG and PDF too.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    home, own = read_benchmark(files, definitions).find(tool, cluster)
    rewordings = list(zip(distinct(path.name for path in try_), (read_rewording(p, own) for p in try_), strict=True))
    experiment = explanation.Experiment(home, own.id, prompts.system_prompt(system_prompt), limit, rewordings)
    model, options = model_flags.load(seed), run_flags.options()
    folder = out or Path("runs") / f"explain-{folder_name(model, experiment.identity(model))}"
    if run_flags.dry_run:
        show_forecast(explanation.forecast_explanation(model, experiment, folder, options), model.notes(home.offered()))
        return DONE
    explanation.run_explanation(model, experiment, folder, options)
    report = explanation.score_explanation(folder, margin)
    publish(folder, report, describe_explanation(report), figures)
    failed = report["outcomes"]["error"]
    return stop_incomplete(report["stopped"], failed) if report["stopped"] or failed else DONE
