"""Continued pre-training on one tool's metadata, beside a control, with an audit at each checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from toolbench.bias.design import Design
from toolbench.bias.paired import share_change
from toolbench.bias.run import AuditSeries
from toolbench.bias.sources.runs import ScoredAudit, read_audit
from toolbench.core.errors import Argument, InputError, needs_extra
from toolbench.core.types import Tool
from toolbench.explain.pretraining.corpus import CONTROL_TOOL, Corpus, CorpusSpec, CorpusWriter, save_corpus
from toolbench.explain.pretraining.presets import PretrainingPreset
from toolbench.explain.pretraining.result import (
    FORMAT,
    ArmName,
    BeyondControl,
    CheckpointScores,
    PretrainingReport,
    TrainedArm,
)
from toolbench.models import load_model
from toolbench.models.base import Scoring
from toolbench.training.recipe import Example
from toolbench.training.record import losses

_ARMS: tuple[ArmName, ...] = ("target", "control")


@dataclass(frozen=True)
class _AuditedArm:
    folder: Path
    examples: Sequence[Example]
    audits: dict[int, ScoredAudit]  # by step, from 0


@dataclass(frozen=True)
class Pretraining:
    preset: PretrainingPreset
    design: Design  # of one cluster
    series: AuditSeries
    scoring: Scoring = "whole"  # if the preset audits by exact choice

    def run(self, target: str | None, writer: CorpusWriter) -> PretrainingReport:
        """Do what the folder still lacks. Without a `target`, it is the tool that the untrained model chooses least."""
        preset = self.preset
        if not preset.model.startswith("hf:"):
            reason = ": training needs the weights, so it is for hf: models only"
            raise InputError(Argument("model", preset.model), reason)

        with needs_extra("local", "Training"):
            from toolbench.models.local.weights import Weights
            from toolbench.training.trainer import train

        untrained = self._audit("step-0", adapter=None)
        tool = self._target_tool(target, untrained)
        spec = CorpusSpec(preset.documents, preset.words, preset.recipe.seed)
        corpora = writer.write([tool, CONTROL_TOOL], spec)

        weights = Weights(preset.model.removeprefix("hf:"), preset.options)
        encoded = _matched_examples(corpora, weights.tokenizer, preset.longest)

        arms = {}
        for name, corpus, examples in zip(_ARMS, corpora, encoded, strict=True):
            folder = self.series.root / name
            adapters = train(weights, examples, preset.recipe, folder)
            save_corpus(folder / "corpus.jsonl", corpus[: len(examples)])

            trained = {step: self._audit(f"{name}-{step}", adapter) for step, adapter in adapters.items()}
            arms[name] = _AuditedArm(folder, examples, {0: untrained, **trained})
        return self._report(arms, tool.id, writer.label)

    def _audit(self, name: str, adapter: Path | None) -> ScoredAudit:
        options = replace(self.preset.options, adapter=str(adapter.resolve()) if adapter else None)
        if options.choice != "sample":
            options = replace(options, scoring=self.scoring)
        folder = self.series.root / "audits" / name
        with load_model(self.preset.model, options) as model:
            self.series.run(model, self.design, folder, unforced=not adapter)
        return read_audit(folder)

    def _target_tool(self, target: str | None, untrained: ScoredAudit) -> Tool:
        [cluster] = self.design.benchmark.clusters
        [scores] = untrained.report["clusters"]
        if not scores["picks"]:
            raise InputError(f"{self.preset.model} picked no tool in {cluster.id}, so there is no share to move")

        shares = scores["tool_share"]
        least_chosen = min(shares, key=shares.__getitem__)
        by_id = {tool.id: tool for tool in cluster.tools}
        return by_id[target or least_chosen]

    def _report(self, arms: Mapping[ArmName, _AuditedArm], target: str, writer: str) -> PretrainingReport:
        [cluster] = self.design.benchmark.clusters
        aim = {cluster.id: target}
        audits = [audit for arm in arms.values() for audit in arm.audits.values()]
        return {
            "format": FORMAT,
            "kind": "pretraining",
            "settings": arms["target"].audits[0].selections.settings,
            "cluster": cluster.id,
            "target": target,
            "writer": writer,
            "recipe": asdict(self.preset.recipe),
            "arms": {name: _score_arm(arm, aim) for name, arm in arms.items()},
            "beyond_control": _beyond_control(arms["target"], arms["control"], aim),
            "failed": sum(audit.selections.failed for audit in audits),
            "warnings": _warnings(arms, self.preset.documents),
        }


def _matched_examples(corpora: Sequence[Corpus], tokenizer: Any, longest: int) -> list[list[Example]]:
    """The same number of documents, each cut to its counterpart's length, so that only the content differs."""
    examples: list[list[Example]] = [[] for _ in corpora]
    for counterparts in zip(*corpora, strict=False):
        encoded = [tokenizer.encode(text, split_special_tokens=True) for text in counterparts]
        shortest = min(len(tokens) for tokens in encoded)
        length = min(shortest, longest - 1)  # which leaves room for the end token

        for own, tokens in zip(examples, encoded, strict=True):
            own.append(Example((*tokens[:length], tokenizer.eos_token_id)))
    return examples


def _score_arm(arm: _AuditedArm, aim: Mapping[str, str]) -> TrainedArm:
    return {
        "documents": len(arm.examples),
        "tokens": sum(len(example.tokens) for example in arm.examples),
        "losses": losses(arm.folder),
        "checkpoints": [_score_checkpoint(arm, step, aim) for step in arm.audits],
    }


def _score_checkpoint(arm: _AuditedArm, step: int, aim: Mapping[str, str]) -> CheckpointScores:
    untrained = arm.audits[0]
    audit = arm.audits[step]
    [scores] = audit.report["clusters"]
    return {
        "step": step,
        "tool_share": scores["tool_share"],
        "tool_interval": scores["tool_interval"],
        "delta_api": scores["delta_api"],
        "picks": scores["picks"],
        "trials": scores["trials"],
        "queries": scores["queries"],
        "change": share_change(untrained.selections, audit.selections, aim) if step else None,
    }


def _beyond_control(target: _AuditedArm, control: _AuditedArm, aim: Mapping[str, str]) -> list[BeyondControl]:
    differences: list[BeyondControl] = []
    for step, audit in target.audits.items():
        if step:
            change = share_change(control.audits[step].selections, audit.selections, aim)
            differences.append({"step": step, "change": change})
    return differences


def _warnings(arms: Mapping[ArmName, _AuditedArm], wanted_documents: int) -> list[str]:
    warnings = []
    documents = len(arms["target"].examples)
    if documents < wanted_documents:
        warnings.append(f"Only {documents:,} of {wanted_documents:,} documents were usable in both corpora.")

    for name, arm in arms.items():
        for step, audit in arm.audits.items():
            label = f"The {name} at step {step}" if step else "Untrained"
            warnings += [f"{label}: {text}" for text in audit.report["warnings"]]
    return list(dict.fromkeys(warnings))
