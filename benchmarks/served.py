"""Exact choice beside sampling, through one llama.cpp server: python -m benchmarks.served MODEL.gguf

Part of one cluster is audited, and the times are scaled to all of it. The methods take turns, so that a machine whose
speed drifts favours none. Each keeps every slot busy with a tool list of its own. The samplers draw a trial's samples
one after another, so that only the first has to read the query.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cyclopts
import httpx2

from benchmarks.llama import llama_server
from benchmarks.sample_size import samples_needed
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.core.store import Run
from toolbench.core.types import Case
from toolbench.models import ModelOptions, load_model
from toolbench.models.base import DEFAULT_TEMPERATURE
from toolbench.models.hosted.exact.model import ExactServedModel
from toolbench.runner.options import RunOptions

_NAME = "served"
_MODEL = f"llamacpp:{_NAME}"
_LONGEST_CALL = 96  # tokens
_SERVER_FLAGS = ("--top-k", "0", "--min-p", "0", "--top-p", "1", "--reasoning", "off")

Sampler = Callable[[Case], object]


def main(
    gguf: Path,
    *,
    cluster: str = "weather_forecast",
    rounds: int = 4,
    queries: int = 8,
    repeats: int = 2,
    threads: int = 2,
) -> None:
    """Print what each method takes to have every tool's share within 0.01.

    Args:
        gguf: The model.
        cluster: Of the bundled benchmark.
        rounds: How often the methods take turns.
        queries: That exact choice audits in a round. The samplers take one.
        repeats: The samples of a trial after its first.
        threads: For the server.
    """
    bundled = load_benchmark()
    design = Design(replace(bundled, clusters=(bundled.cluster(cluster),)), ordering="cycle")
    by_query = design.rounds()
    lists = len(by_query[0])

    with llama_server(gguf, _NAME, *_SERVER_FLAGS, slots=lists, threads=threads) as url, TemporaryDirectory() as folder:
        exact = load_model(_MODEL, ModelOptions(choice="exact", base_url=url))
        assert isinstance(exact, ExactServedModel)
        samplers: dict[str, Sampler] = {
            "Whole replies": exact.unforced(_LONGEST_CALL).reply,
            "Names alone": partial(_name, exact, url),
        }

        def audit(limit: int) -> None:
            options = RunOptions(concurrency=lists, progress=False)
            run_audit(exact, design, folder, limit=limit, options=options, unforced=False)

        start = _seconds(partial(audit, 1))  # in which the tool lists are read
        times = defaultdict(list)  # seconds a query, in all its orders
        for number in range(rounds):
            done = 1 + number * queries
            times["exact"].append(_seconds(partial(audit, done + queries)) / queries)
            for offset, (label, sampler) in enumerate(samplers.items()):
                cases = by_query[-1 - 2 * number - offset]  # which nothing has read yet
                times[f"{label}, first"].append(_sample(sampler, cases, 1))
                times[f"{label}, again"].append(_sample(sampler, cases, repeats))
            print({label: round(seconds[-1] / lists, 2) for label, seconds in times.items()}, flush=True)

        report = score_run(folder)
        trials = list(Run(Path(folder)).trials)

    assert report["complete"], report["warnings"]
    print(f"{len(trials)} trials; offered mass {report['offered_mass']:.3f}; unseen {report['unseen_mass']}")
    print("Shares:", {tool: round(share, 3) for tool, share in report["clusters"][0]["tool_share"].items()})

    # The trials that were audited stand for the others, as many times as it takes.
    scaled = (trials * len(by_query))[: len(by_query) * lists]
    passes = samples_needed(scaled) // len(scaled)
    reading = start - fmean(times["exact"])
    ours = reading + len(by_query) * fmean(times["exact"])
    print(f"Reading the tool lists: {reading:.0f} s. {len(scaled)} trials need {passes} samples each.")
    print(f"Exact choice: {fmean(times['exact']) / lists:.2f} s a trial, {ours:,.0f} s in all")
    for label in samplers:
        first = fmean(times[f"{label}, first"])
        again = fmean(times[f"{label}, again"])
        theirs = reading + len(by_query) * (first + (passes - 1) * again)
        each = f"{first / lists:.2f} s for a first sample and {again / lists:.2f} s for another"
        print(f"{label}: {each}, {theirs:,.0f} s in all, {theirs / ours:.1f}× ours")


def _name(model: ExactServedModel, url: str, case: Case) -> None:
    """The least that a sampler can do: the call is begun for it, and it stops where the name ends."""
    template = model.template
    prompt = template.encode(case) + template.reply(template.frame.opening)
    sampling = {"temperature": DEFAULT_TEMPERATURE, "n_predict": _LONGEST_CALL, "stop": [template.frame.closing[0]]}
    address = f"{url.removesuffix('/v1')}/completion"
    httpx2.post(address, json={"prompt": prompt, **sampling}, timeout=600).raise_for_status()


def _sample(sampler: Sampler, cases: Sequence[Case], times: int) -> float:
    """Seconds for one sample of each case."""

    def draw(case: Case) -> None:
        for _ in range(times):
            sampler(case)

    with ThreadPoolExecutor(len(cases)) as pool:
        return _seconds(lambda: list(pool.map(draw, cases))) / times


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


if __name__ == "__main__":
    cyclopts.run(main)
