"""Trains a model on documents about one tool, and on a control corpus, and measures its choices at each checkpoint.

Reads:  a benchmark: the files given, or else data/toolbench_bias_queries.benchmark.json

Writes: data/pretraining/: the corpus and adapters of each arm, their audits, report.json and report.html
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Literal

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias import Design
from toolbench.bias.clusters import ClusterSet
from toolbench.bias.run import AuditSeries
from toolbench.cli.audit_inputs import read_benchmark
from toolbench.cli.defaults import defaults_of
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.spelling import arguments_from
from toolbench.cli.flags.values import Count, Paths, Positive
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.launch import launchable
from toolbench.cli.shell import finish, publish
from toolbench.cli.stage import BENCHMARK, PRETRAINING, run_stage, text_model
from toolbench.core.errors import InputError
from toolbench.explain.pretraining.corpus import CorpusWriter, ModelCorpusWriter, TemplateCorpusWriter
from toolbench.explain.pretraining.presets import PRESETS, PretrainingPreset
from toolbench.explain.pretraining.run import Pretraining
from toolbench.explain.pretraining.view import describe_pretraining
from toolbench.models.base import Dtype, Scoring
from toolbench.runner.options import RunOptions

_WRITING_TEMPERATURE = 0.9  # the study's
_TOKENS_A_WORD = 3  # at most
_SPARE_TOKENS = 200


@launchable
def main(
    *files: Path,
    preset: Literal["cpu", "gpu"] = "cpu",
    tool: str | None = None,
    cluster: str | None = None,
    model: str | None = None,
    device: str | None = None,
    dtype: Dtype | None = None,
    scoring: Scoring | None = None,
    documents: Count | None = None,
    words: Count | None = None,
    learning_rate: Positive | None = None,
    writer: str | None = None,
    writer_url: str | None = None,
    out: Path | None = None,
    limit: Count | None = None,
    seed: int = 0,
    figures: bool = True,
    definitions: Paths = (),
    run_flags: RunFlags = RunFlags(),
) -> int:
    """
    Parameters
    ----------
    files
        Benchmark files, or the study's cluster and query files.
    preset
        cpu: SmolLM2-135M, in about half an hour. gpu: the study's settings, with Qwen3-8B in 4 bits.
    tool
        The id or name of the tool to write about. The cluster's least chosen if not given.
    cluster
        The cluster to measure. That of --tool, or else the first.
    model
        An hf: model in place of the preset's.
    device
        cpu, cuda, cuda:1 or mps. The fastest present if not given.
    dtype
        Half precision on CUDA and float32 elsewhere, if not given.
    scoring
        For the cpu preset's audits, by exact choice: whole names (the default), or masked.
    documents
        Documents in each corpus, in place of the preset's.
    words
        Words in each document, in place of the preset's.
    learning_rate
        In place of the preset's.
    writer
        provider:name of a model to write the documents. Templates if not given. The run flags are for it.
    writer_url
        The writer's server.
    out
        The folder for the corpora, adapters, audits and report.
    limit
        Queries in each audit. All if not given.
    seed
        Decides the documents, the adapter's start and the order of training.
    figures
        Save the chart as PNG and PDF too.
    definitions
        ToolBench query files or a tool tree, which give the parameters of a cluster file's endpoints.
    """
    root = PRETRAINING.output(out)
    refuse_run_folder(root, "pretraining")

    base = PRESETS[preset]
    if scoring and base.options.choice == "sample":
        raise InputError(f"--scoring is for exact choice, and --preset {preset} samples its replies")

    chosen = replace(
        base,
        model=model or base.model,
        options=replace(base.options, device=device, dtype=dtype, seed=seed),
        documents=documents or base.documents,
        words=words or base.words,
        recipe=replace(base.recipe, learning_rate=learning_rate or base.recipe.learning_rate, seed=seed),
    )

    benchmark = read_benchmark(files or [BENCHMARK.input(None)], definitions)
    if tool:
        home, target = benchmark.find(tool, cluster)
        target_id = target.id
    else:
        home = benchmark.cluster(cluster)
        target_id = None

    corpus_writer = _corpus_writer(writer, writer_url, run_flags, chosen, root)
    design = Design(ClusterSet((home,), benchmark.notes), ordering="cycle", seed=seed)
    series = AuditSeries(root, limit, RunOptions())
    experiment = Pretraining(chosen, design, series, scoring or defaults_of(root).scoring)

    report = experiment.run(target_id, corpus_writer)
    publish(root, report, describe_pretraining(report), figures)
    return finish(report["failed"])


def _corpus_writer(
    name: str | None, url: str | None, run_flags: RunFlags, preset: PretrainingPreset, root: Path
) -> CorpusWriter:
    if url and not name:
        raise InputError("--writer-url needs --writer")
    if not name:
        refuse_given("is for a --writer; the model that is trained runs here", run_flags)
        return TemplateCorpusWriter()

    max_tokens = _TOKENS_A_WORD * preset.words + _SPARE_TOKENS
    flags = ModelFlags(model=name, base_url=url, max_tokens=max_tokens)
    with arguments_from(base_url="--writer-url"):
        model = text_model(flags, run_flags, preset.recipe.seed, _WRITING_TEMPERATURE, root / "writer")
    return ModelCorpusWriter(model, label=f"a model, {name}")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
