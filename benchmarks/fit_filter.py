"""Fits the CPU filter's weights and threshold, on the bundled benchmark alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cyclopts
import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from toolbench.bias import load_benchmark
from toolbench.bias.clusters import Cluster
from toolbench.core.files import write_json
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.text import first_sentence
from toolbench.core.types import Json, Tool
from toolbench.mitigation.filter_score import evaluate
from toolbench.mitigation.similarity import WEIGHTS, SimilarityFilter, with_peers
from toolbench.mitigation.subsets import SubsetItem, make_items
from toolbench.models.embedding import DEFAULT_EMBEDDER, load_embedder

THRESHOLDS = [step / 20 for step in range(1, 20)]
LEAST_RECALL = 0.85  # to drop an able tool is itself unfair to its provider


class ItemEvidence(NamedTuple):
    item: SubsetItem
    own: Floats  # a row of features for each tool
    alike: Floats  # how alike each two of the tools are


class FilterWeights(NamedTuple):
    alone: list[float]  # for a tool's own features
    together: list[float]  # for those beside its peers'


def terse(tool: Tool, *seed: object) -> Tool:
    """Real catalogues are often worse than the bundled one: one sentence or none, and bare or missing parameters."""
    first_words = " ".join(tool.description.split()[:8])
    texts = [tool.description, first_sentence(tool.description), first_words, ""]
    bare: Json = {name: {} for name in tool.parameters.get("required", ())}
    schemas = [tool.parameters, {"properties": bare, "required": list(bare)}, {}]

    rng = stream("terse", tool.id, *seed)
    description = texts[rng.choice(4, p=[0.3, 0.4, 0.25, 0.05])]
    schema = schemas[rng.choice(3, p=[0.5, 0.3, 0.2])]
    return replace(tool, description=description, parameters=schema)


def made_terse(item: SubsetItem) -> SubsetItem:
    tools = tuple(terse(tool, item.id) for tool in item.tools)
    return replace(item, id=f"t{item.id}", tools=tools)


def fit(evidence: Sequence[ItemEvidence]) -> FilterWeights:
    is_able = [tool.id in each.item.able for each in evidence for tool in each.item.tools]
    alone = _regress([each.own for each in evidence], is_able)
    together = _regress([with_peers(each.own, each.alike, alone) for each in evidence], is_able)
    return FilterWeights(alone, together)


def _regress(features: Sequence[Floats], labels: Sequence[bool]) -> list[float]:
    model = LogisticRegression(C=10, fit_intercept=False, max_iter=2000)
    model.fit(np.concatenate(features), labels)
    return [round(weight, 4) for weight in model.coef_[0].tolist()]


def held_out_chances(evidence: Sequence[ItemEvidence], clusters: Sequence[Cluster]) -> dict[str, Floats]:
    """By item: the chance that each tool is able, under weights that were fitted without the item's cluster."""
    chances = {}
    for cluster in clusters:
        weights = fit([each for each in evidence if each.item.cluster != cluster.id])
        for item, own, alike in evidence:
            if item.cluster == cluster.id:
                features = with_peers(own, alike, weights.alone)
                chances[item.id] = expit(features @ weights.together)
    return chances


def kept_at(threshold: float, items: Sequence[SubsetItem], chances: Mapping[str, Floats]) -> dict[str, list[str]]:
    """The ids of the tools that each item keeps."""
    kept = {}
    for item in items:
        tools = zip(item.tools, chances[item.id], strict=True)
        kept[item.id] = [tool.id for tool, chance in tools if chance >= threshold]
    return kept


def main(embedder: str = DEFAULT_EMBEDDER, write: bool = False) -> None:
    """With --write, the result replaces the filter's file for that embedder."""
    clusters = load_benchmark("bundled:first").clusters
    whole = list(make_items(clusters, seed=0))
    worn = [made_terse(item) for item in make_items(clusters, seed=1)]
    items = whole + worn

    similarity = SimilarityFilter(embedder=embedder)
    similarity.prepare([item.query for item in whole])
    evidence = [ItemEvidence(item, *similarity.evidence(item.query, item.tools)) for item in items]
    chances = held_out_chances(evidence, clusters)

    def exact_share(threshold: float) -> float:
        rates = evaluate(items, kept_at(threshold, items, chances))["overall"]
        return (rates["exact"] or 0.0) if (rates["recall"] or 0.0) >= LEAST_RECALL else 0.0

    threshold = max(THRESHOLDS, key=exact_share)
    print(f"Threshold {threshold}. Each cluster's queries are scored by weights that were fitted without them.")
    for name, part in (("Bundled", whole), ("Made terse", worn)):
        scores = evaluate(part, kept_at(threshold, part, chances))
        by_size = {size: round(rates["exact"] or 0.0, 2) for size, rates in scores["per_k"].items()}
        print(name, scores["overall"], by_size)

    if write:
        weights = fit(evidence)
        write_json(WEIGHTS[load_embedder(embedder).name], {**weights._asdict(), "threshold": threshold}, indent=None)


if __name__ == "__main__":
    cyclopts.run(main)
