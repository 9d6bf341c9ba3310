"""toolbias explain"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.orderings import EvenOrdering
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Fraction, Paths
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.running import run_and_report
from toolbench.explain.experiment import Experiment
from toolbench.explain.rewording import read_rewordings
from toolbench.explain.run import ExplainJob, Explanation
from toolbench.models import prompts


@keeps_defaults
def explain(
    *files: Path,
    tool: str,
    try_: Annotated[tuple[Path, ...], Parameter(name="--try", negative=(), show_default=False, json_list=False)] = (),
    cluster: str | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    ordering: EvenOrdering | None = None,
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
    ordering
        How each query's tools are ordered, as in an audit. alternating if not given.
    system_prompt
        base, similar, adjusted, or a text file.
    seed
        Decides a local model's samples.
    margin
        The change in share that counts.
    figures
        Save the chart as PNG and PDF too.
    definitions
        Tool files with fresh definitions for a saved benchmark, which keeps its groups and queries. For a cluster
        file, the ToolBench query files or tool tree that give its endpoints' parameters.
    """
    defaults = model_flags.defaults
    benchmark = read_benchmark(files, definitions, defaults.edition)
    home, target = benchmark.find(tool, cluster)
    rewordings = read_rewordings(try_, target)
    prompt = prompts.system_prompt(system_prompt)
    experiment = Experiment(home, target.id, prompt, limit, rewordings, ordering or defaults.ordering)

    job = ExplainJob(model_flags.load(seed), experiment, out)
    job.folder = defaults.folder(out, job.folder.name)
    options = run_flags.options(may_batch=True)
    return run_and_report(Explanation(job, margin), options, dry_run=run_flags.dry_run, figures=figures)
