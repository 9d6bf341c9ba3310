"""toolbias cost"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolbench.cli.flags.board import BoardFlags, accuracy_gate, runs_of
from toolbench.cli.flags.given import either
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Names, NotNegative, Paths
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.repeating import keeps_defaults
from toolbench.cli.running import run_and_report
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.cost.configuration import Configuration
from toolbench.cost.run import CostBenchmark
from toolbench.cost.task_file import load_tasks
from toolbench.models import LOCAL_ONLY, SERVED_ONLY
from toolbench.models.hosted.providers import PROVIDERS
from toolbench.models.prices import Price

_LOCAL = "hf:"


@keeps_defaults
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
    task_set = load_tasks(file, tools).first(limit)
    options = run_flags.options(may_batch=True)
    rules = board_flags.rules(audits)
    earlier = runs_of("cost", history)

    names = [name or model_flags.defaults.model for name in dict.fromkeys(either(models, model_flags.model, "model"))]
    if efforts and model_flags.reasoning_effort:
        raise InputError("give --reasoning-effort or --efforts, not both")
    token_prices = _given_prices(names, prices, options.price)
    hourly_rates = _hourly_rates(names, token_prices, hourly_rate)

    configurations = [
        Configuration(
            label=_label(name, flags.reasoning_effort),
            model=flags.load_sampling(seed),
            price=token_prices.get(name),
            hourly_rate=hourly_rates.get(name),
        )
        for name, flags in _flags_of_each(names, efforts, model_flags)
    ]
    if options.max_cost is not None and not any(each.is_capped for each in configurations):
        raise InputError("--max-cost is for models that are priced by the token")

    folder = model_flags.defaults.folder(out, _folder_name(file, seed))
    holds_runs = any(folder.glob("*/manifest.json"))
    is_one_run = out is not None and len(configurations) == 1 and not holds_runs
    if not is_one_run:
        refuse_run_folder(folder, "cost")

    benchmark = CostBenchmark(
        configurations=configurations,
        task_set=task_set,
        folder=folder,
        is_one_run=is_one_run,
        repeats=repeats,
        seed=seed,
        rules=rules,
        earlier=earlier,
    )
    return run_and_report(benchmark, options, dry_run=run_flags.dry_run, figures=figures, gate=accuracy_gate)


def _folder_name(file: Path | None, seed: int) -> str:
    source = str(file.resolve()) if file else None
    return f"cost-{digest(source, seed)[:8]}"


def _label(name: str, effort: str | None) -> str:
    if name.startswith(_LOCAL):
        name = _LOCAL + Path(name.removeprefix(_LOCAL)).name
    return f"{name} ({effort})" if effort else name


def _given_prices(names: Sequence[str], several: Sequence[str], one: Price | None) -> dict[str, Price]:
    """By model, from --prices or --price."""
    if one:
        if several or len(names) > 1:
            raise InputError("--price is one model's; for several, give --prices MODEL=IN,OUT")
        return {names[0]: one}

    prices = {}
    for entry in several:
        name, _, rates = entry.rpartition("=")
        if name not in names:
            raise InputError(f"--prices {name or rates}: should be MODEL=IN,OUT for one of {', '.join(names)}")
        prices[name] = Price.parse(rates)
    return prices


def _hourly_rates(names: Sequence[str], token_prices: Mapping[str, Price], rate: float | None) -> dict[str, float]:
    """The rate is for the models that have no price by the token."""
    if rate is None:
        return {}
    by_the_hour = [name for name in names if name not in token_prices and not _charges_by_the_token(name)]
    if not by_the_hour:
        raise InputError("--hourly-rate has no effect: each of these models is priced by the token")
    return dict.fromkeys(by_the_hour, rate)


def _charges_by_the_token(name: str) -> bool:
    provider = PROVIDERS.get(name.partition(":")[0])
    return bool(provider and provider.domain)


def _flags_of_each(names: Sequence[str], efforts: Sequence[str], flags: ModelFlags) -> Iterator[tuple[str, ModelFlags]]:
    """Each model at each effort. Where local and served models are mixed, each gets the flags that are for its kind."""
    at_each_effort = [replace(flags, reasoning_effort=effort) for effort in efforts] or [flags]
    local = [name for name in names if name.startswith(_LOCAL)]
    is_mixed = 0 < len(local) < len(names)

    for name in names:
        for_other_kind = SERVED_ONLY if name in local else LOCAL_ONLY
        unset: dict[str, Any] = dict.fromkeys(for_other_kind) if is_mixed else {}
        own_flags = [replace(each, model=name, **unset) for each in at_each_effort]
        for each in dict.fromkeys(own_flags):  # a local model has no effort, so it runs once
            yield name, each
