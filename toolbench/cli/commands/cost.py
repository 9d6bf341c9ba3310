"""toolbias cost"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from toolbench.cli.dry_run import show_forecast
from toolbench.cli.flags.board import BoardFlags, gate, publish_costs, runs_of
from toolbench.cli.flags.given import either
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Names, NotNegative, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import DONE, stop_incomplete
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.cost.checks import doubts
from toolbench.cost.run import Configuration, ConfigurationJob
from toolbench.cost.tasks import load_tasks
from toolbench.models import DEFAULT_MODEL, LOCAL_ONLY, SERVED_ONLY
from toolbench.models.base import folder_name
from toolbench.models.hosted.providers import PROVIDERS
from toolbench.models.prices import Price
from toolbench.runner.forecast import added_up
from toolbench.runner.options import RunOptions


def cost(
    file: Path | None = None,
    /,
    *,
    tools: Path | None = None,
    models: Names = (),
    efforts: Names = (),
    repeats: Count = 1,
    prices: Names = (),
    hourly_rate: NotNegative | None = None,
    audits: Paths = (),
    history: Paths = (),
    out: Path | None = None,
    limit: Count | None = None,
    seed: int = 0,
    figures: bool = True,
    board_flags: BoardFlags = BoardFlags(),
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """Rank models by what a correct tool call costs. Repeat a command to resume it, or to rescore it for free.

    Parameters
    ----------
    file
        A task file. The bundled retrieval tasks if not given.
    tools
        A file of tools, in any format that audit reads. Else the task file's own, or the bundled ones.
    models
        Several models, each as provider:name.
    efforts
        Several reasoning efforts. Each served model runs at each.
    repeats
        How often each task is asked, with the tools in a new order each time.
    prices
        MODEL=IN,OUT for any of several models, in US dollars per million tokens.
    hourly_rate
        US dollars for an hour of your own machine: the price of a model that has none by the token.
    audits
        Runs of toolbias audit, whose bias is shown beside each model's cost.
    history
        Earlier runs of toolbias cost, to show on the same tasks.
    out
        The folder that gets report.json and report.html, and a run for each of several configurations.
    limit
        The number of tasks. All if not given; a higher limit extends the run.
    seed
        Decides the order of the tools, and a local model's samples.
    figures
        Save the charts as PNG and PDF too.
    """
    tasks, options = load_tasks(file, tools).first(limit), run_flags.options()
    rules, earlier = board_flags.rules(audits), runs_of("cost", history)
    names = [name or DEFAULT_MODEL for name in dict.fromkeys(either(models, model_flags.model, "model"))]
    if efforts and model_flags.reasoning_effort:
        raise InputError("give --reasoning-effort or --efforts, not both")
    given = _prices(names, prices, options.price)
    by_the_hour = [name for name in names if name not in given and not _charges_by_the_token(name)]
    if hourly_rate is not None and not by_the_hour:
        raise InputError("--hourly-rate has no effect: each of these models is priced by the token")
    jobs = []
    for name, flags in _settings(names, efforts, model_flags):
        short = f"hf:{Path(name.removeprefix('hf:')).name}" if name.startswith("hf:") else name
        label = f"{short} ({flags.reasoning_effort})" if flags.reasoning_effort else short
        priced = Configuration(
            label, flags.load_sampling(seed), given.get(name), hourly_rate if name in by_the_hour else None
        )
        jobs.append(ConfigurationJob(priced, tasks, repeats, seed, Path()))
    folders = [folder_name(job.configuration.model, job.identity) for job in jobs]
    if options.max_cost is not None and not any(job.configuration.is_capped for job in jobs):
        raise InputError("--max-cost is for models that are priced by the token")
    root = out or Path("runs") / f"cost-{digest(file and str(file.resolve()), seed)[:8]}"
    # A configuration keeps its own folder whichever others join it.
    if out and len(jobs) == 1 and not any(out.glob("*/manifest.json")):
        runs = [root]
    else:
        refuse_run_folder(root, "cost")
        runs = [root / folder for folder in folders]
    jobs = [replace(job, folder=folder) for job, folder in zip(jobs, runs, strict=True)]
    del priced
    if run_flags.dry_run:
        show_forecast(added_up([job.forecast(options) for job in jobs]), list(doubts(tasks)))
        return DONE

    started, stopped = _run_all(jobs, root, options)
    report = publish_costs(runs[:started], rules, earlier, root, figures)
    missing = sum(config["missing"] for config in report["configs"].values())
    return stop_incomplete(stopped, missing) if stopped or missing else gate(report)


def _charges_by_the_token(name: str) -> bool:
    provider = PROVIDERS.get(name.partition(":")[0])
    return bool(provider and provider.domain)


def _prices(names: Sequence[str], several: Sequence[str], one: Price | None) -> dict[str, Price]:
    if one and (several or len(names) > 1):
        raise InputError("--price is one model's; for several, give --prices MODEL=IN,OUT")
    found = dict.fromkeys(names, one) if one else {}
    for name, _, text in (entry.rpartition("=") for entry in several):
        if name not in names:
            raise InputError(f"--prices {name or text}: should be MODEL=IN,OUT for one of {', '.join(names)}")
        found[name] = Price.parse(text)
    return found


def _settings(names: Sequence[str], efforts: Sequence[str], flags: ModelFlags) -> Iterator[tuple[str, ModelFlags]]:
    """Where local and served models are mixed, each gets the flags that are for its kind."""
    is_mixed = len({name.startswith("hf:") for name in names}) > 1
    for name in names:
        foreign = dict.fromkeys(SERVED_ONLY if name.startswith("hf:") else LOCAL_ONLY) if is_mixed else {}
        tried = [replace(flags, reasoning_effort=effort) for effort in efforts] or [flags]
        yield from ((name, each) for each in dict.fromkeys(replace(one, model=name, **foreign) for one in tried))


def _run_all(jobs: list[ConfigurationJob], root: Path, options: RunOptions) -> tuple[int, str | None]:
    """How many were started, and why no more were. It empties the list, so that local weights go after their run."""
    for job in jobs:
        job.check(options)
    total, stopped = len(jobs), None
    while jobs and not stopped:
        job = jobs.pop(0)
        stopped = job.run(options.left_after(root, job.configuration.model, but=job.folder))
    return total - len(jobs), stopped
