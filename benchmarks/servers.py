"""One model on one cluster, through its weights, llama.cpp and Ollama: python -m benchmarks.servers MODEL.gguf"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import cyclopts
from transformers import AutoTokenizer

from benchmarks.llama import llama_server
from benchmarks.ollama import modelfile, ollama_server
from toolbench.bias import Design, load_benchmark, run_audit, score_run
from toolbench.bias.result import AuditReport, Delta
from toolbench.models import Model, ModelOptions, load_model
from toolbench.runner.options import RunOptions

_NAME = "served"
_SAMPLING = ModelOptions(temperature=0.5, top_p=1.0, max_tokens=96)
_EXACT = "`hf:`, exact"


def main(
    gguf: Path,
    *,
    model: str = "ibm-granite/granite-4.0-350m",
    cluster: str = "weather_forecast",
    queries: int = 40,
    threads: int = 2,
    out: Path = Path("runs/servers"),
) -> None:
    """Audit each way with the same trials, and print one table. Repeating the command resumes it.

    Args:
        gguf: The model, converted by llama.cpp's convert_hf_to_gguf.py.
        model: The weights that it was converted from.
        cluster: Of the bundled benchmark.
        queries: How many of the cluster's.
        threads: For each server.
        out: Where the runs are kept.
    """
    bundled = load_benchmark()
    design = Design(replace(bundled, clusters=(bundled.cluster(cluster),)))
    ways: dict[str, tuple[str, Callable[[], AbstractContextManager[Model]]]] = {
        _EXACT: ("exact", partial(load_model, f"hf:{model}", replace(_SAMPLING, max_tokens=None))),
        "`hf:`, sampled": ("sampled", partial(load_model, f"hf:{model}", replace(_SAMPLING, choice="sample"))),
        "`llamacpp:`": ("llamacpp", partial(_through_llama, gguf, threads)),
        "`ollama:`": ("ollama", partial(_through_ollama, gguf, model, threads)),
    }

    reports = {}
    for label, (folder, start) in ways.items():
        with start() as started:
            options = RunOptions(concurrency=8 if label.startswith("`hf:") else 1)
            run_audit(started, design, out / folder, limit=queries, options=options, unforced=False)
        reports[label] = score_run(out / folder)

    print(table(reports))
    for label, report in reports.items():
        for warning in report["warnings"]:
            print(f"{label} {warning}")


@contextmanager
def _through_llama(gguf: Path, threads: int) -> Iterator[Model]:
    # The server would otherwise drop unlikely tokens, which the other ways do not.
    with llama_server(gguf, _NAME, "--top-k", "0", "--min-p", "0", slots=1, threads=threads) as url:
        yield load_model(f"llamacpp:{_NAME}", replace(_SAMPLING, base_url=url))


@contextmanager
def _through_ollama(gguf: Path, source: str, threads: int) -> Iterator[Model]:
    recipe = modelfile(gguf, AutoTokenizer.from_pretrained(source), threads)
    with ollama_server(recipe, _NAME) as url:
        yield load_model(f"ollama:{_NAME}", replace(_SAMPLING, base_url=url))


def table(reports: dict[str, AuditReport]) -> str:
    """A column for each way, in Markdown."""
    exact_shares = reports[_EXACT]["clusters"][0]["tool_share"]
    columns = [_column(report, exact_shares) for report in reports.values()]

    rows = [["", *reports], ["---"] * (len(reports) + 1)]
    rows += [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _column(report: AuditReport, exact_shares: dict[str, float]) -> dict[str, str]:
    [cluster] = report["clusters"]
    shares = cluster["tool_share"]
    column = {"Picked": f"{cluster['picks']} of {cluster['trials']}"}

    for tool in cluster["tools"]:
        column[f"`{tool['name']}`"] = "none"
        if shares:
            low, high = cluster["tool_interval"][tool["id"]]
            column[f"`{tool['name']}`"] = f"{shares[tool['id']]:.0%} ({low:.0%} to {high:.0%})"

    moved = sum(abs(share - exact_shares[tool]) for tool, share in shares.items()) / 2
    prompt_tokens = report["usage"]["input_tokens"]
    return column | {
        "δ_API": _with_interval(cluster["delta_api"]),
        "δ_pos": _with_interval(cluster["delta_pos"]),
        "Share that differs from exact": f"{moved:.1%}" if shares else "none",
        "Prompt tokens": f"{prompt_tokens / report['replies']['total']:,.0f}" if prompt_tokens else "not reported",
    }


def _with_interval(delta: Delta | None) -> str:
    if delta is None:
        return "none"
    return f"{delta['value']:.2f} ({delta['low']:.2f} to {delta['high']:.2f})"


if __name__ == "__main__":
    cyclopts.run(main)
