"""Continued pre-training on one tool's metadata, beside a control, with an audit at each checkpoint."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from toolbench.bias.design import Design
from toolbench.bias.paired import share_change
from toolbench.bias.run import AuditSeries
from toolbench.bias.score import score_selections
from toolbench.bias.selections import Selections
from toolbench.bias.sources.runs import read_run
from toolbench.core.errors import InputError, needs_extra
from toolbench.core.types import Json
from toolbench.explain.corpus import CONTROL, Writer, write_corpus
from toolbench.models import ModelOptions, load_model
from toolbench.training.recipe import Example, Recipe
from toolbench.training.record import losses

FORMAT = 1
ARMS = ("target", "control")


@dataclass(frozen=True, kw_only=True)
class PretrainingPreset:
    model: str
    options: ModelOptions
    documents: int
    words: int  # in a document
    longest: int  # tokens
    recipe: Recipe


PRESETS = {
    "cpu": PretrainingPreset(
        model="hf:HuggingFaceTB/SmolLM2-135M-Instruct",
        options=ModelOptions(),
        documents=360,
        words=120,
        longest=256,
        recipe=Recipe(rank=16, alpha=8, rank_stabilised=True, learning_rate=3e-4, batch=4),
    ),
    "gpu": PretrainingPreset(  # the study's
        model="hf:unsloth/Qwen3-8B-Base-unsloth-bnb-4bit",
        options=ModelOptions(protocol="text", choice="sample", chat_template=False),
        documents=2437,
        words=1200,
        longest=2048,
        recipe=Recipe(
            rank=128,
            alpha=32,
            rank_stabilised=True,
            learning_rate=5e-5,
            embedding_rate=5e-6,
            batch=2,
            accumulation=8,
            eight_bit_optimiser=True,
        ),
    ),
}


@dataclass(frozen=True)
class Pretraining:
    preset: PretrainingPreset
    design: Design  # of one cluster
    series: AuditSeries

    def run(self, target: str | None, write: Writer, writer: str) -> Json:
        """Do what the folder still lacks. Without a `target`, it is the tool that the untrained model chooses least."""
        preset, [cluster] = self.preset, self.design.benchmark.clusters
        if not preset.model.startswith("hf:"):
            raise InputError(f"--model {preset.model}: training needs the weights, so it is for hf: models only")
        with needs_extra("local", "Training"):
            from toolbench.models.local.weights import Weights
            from toolbench.training.trainer import train
        start = self._audit("step-0", None)
        [scores] = score_selections(start)["clusters"]
        if not scores["picks"]:
            raise InputError(f"{preset.model} picked no tool in {cluster.id}, so there is no share to move")
        target = target or min(scores["tool_share"], key=scores["tool_share"].get)
        tools = (next(tool for tool in cluster.tools if tool.id == target), CONTROL)
        corpora = write(tools, preset.documents, preset.words, preset.recipe.seed)
        weights = Weights(preset.model.removeprefix("hf:"), preset.options)
        runs, arms = dict[str, dict[int, Selections]](), dict[str, Json]()
        for arm, texts, examples in zip(ARMS, corpora, _equal(corpora, weights.tokenizer, preset.longest), strict=True):
            adapters = train(weights, examples, preset.recipe, self.series.root / arm)
            write_corpus(self.series.root / arm / "corpus.jsonl", texts[: len(examples)])
            runs[arm] = {0: start} | {step: self._audit(f"{arm}-{step}", path) for step, path in adapters.items()}
            arms[arm] = {
                "documents": len(examples),
                "tokens": sum(len(example.tokens) for example in examples),
                "losses": losses(self.series.root / arm),
                "checkpoints": [_checkpoint(step, start, run, target) for step, run in runs[arm].items()],
            }
        return {
            "format": FORMAT,
            "kind": "pretraining",
            "settings": start.settings,
            "cluster": cluster.id,
            "target": target,
            "writer": writer,
            "recipe": asdict(preset.recipe),
            "arms": arms,
            "beyond_control": [
                {"step": step, "change": share_change(runs["control"][step], run, {cluster.id: target})}
                for step, run in runs["target"].items()
                if step
            ],
            "failed": sum(run.failed for steps in runs.values() for run in steps.values()),
            "warnings": list(dict.fromkeys(_warnings(runs, arms["target"]["documents"], preset.documents))),
        }

    def _audit(self, name: str, adapter: Path | None) -> Selections:
        model = load_model(
            self.preset.model, replace(self.preset.options, adapter=str(adapter.resolve()) if adapter else None)
        )
        folder = self.series.root / "audits" / name
        self.series.run(model, self.design, folder, unforced=not adapter)
        return read_run(folder)


def _equal(corpora: Sequence[Sequence[str]], tokenizer: Any, longest: int) -> list[list[Example]]:
    """The same number of documents, each cut to its counterpart's length, so that only the content differs."""
    examples: list[list[Example]] = [[] for _ in corpora]
    for texts in zip(*corpora, strict=False):
        encoded = [tokenizer.encode(text, split_special_tokens=True) for text in texts]
        length = min(longest - 1, *map(len, encoded))
        for own, tokens in zip(examples, encoded, strict=True):
            own.append(Example((*tokens[:length], tokenizer.eos_token_id)))
    return examples


def _checkpoint(step: int, start: Selections, run: Selections, target: str) -> Json:
    [cluster] = score_selections(run)["clusters"]
    return {
        "step": step,
        **{key: cluster[key] for key in ("tool_share", "tool_interval", "delta_api", "picks", "trials", "queries")},
        "change": share_change(start, run, {cluster["id"]: target}) if step else None,
    }


def _warnings(runs: dict[str, dict[int, Selections]], documents: int, wanted: int) -> Iterator[str]:
    if documents < wanted:
        yield f"Only {documents:,} of {wanted:,} documents were usable in both corpora."
    for arm, steps in runs.items():
        for step, run in steps.items():
            yield from (f"{f'The {arm} at step {step}' if step else 'Untrained'}: {text}" for text in run.warnings)
