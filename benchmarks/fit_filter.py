"""Fits the CPU filter's weights and threshold, on the bundled benchmark alone."""

from collections.abc import Sequence
from dataclasses import replace

import cyclopts
import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from toolbench.bias import load_benchmark
from toolbench.core.files import write_json
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.text import first_sentence
from toolbench.core.types import Json, Tool
from toolbench.mitigation.similarity import WEIGHTS, SimilarityFilter, with_peers
from toolbench.mitigation.subsets import Item, evaluate, make_items

Evidence = Sequence[tuple[Item, Floats, Floats]]
THRESHOLDS = [step / 20 for step in range(1, 20)]


def terse(tool: Tool, *seed: object) -> Tool:
    """Real catalogues are often worse than the bundled one: one sentence or none, and bare or missing parameters."""
    rng, bare = (
        stream("terse", tool.id, *seed),
        {name: dict[str, str]() for name in tool.parameters.get("required", ())},
    )
    texts = [tool.description, first_sentence(tool.description), " ".join(tool.description.split()[:8]), ""]
    schemas = [tool.parameters, {"properties": bare, "required": list(bare)}, {}]
    description, schema = texts[rng.choice(4, p=[0.3, 0.4, 0.25, 0.05])], schemas[rng.choice(3, p=[0.5, 0.3, 0.2])]
    return replace(tool, description=description, parameters=schema)


def fit(evidence: Evidence) -> Json:
    def weights(rows: Sequence[Floats]) -> list[float]:
        model = LogisticRegression(C=10, fit_intercept=False, max_iter=2000).fit(np.concatenate(rows), labels)
        return [round(weight, 4) for weight in model.coef_[0].tolist()]

    labels = [tool.id in item.able for item, _, _ in evidence for tool in item.tools]
    alone = weights([own for _, own, _ in evidence])
    return {"alone": alone, "together": weights([with_peers(own, alike, alone) for _, own, alike in evidence])}


def chances(evidence: Evidence, fitted: Json) -> dict[str, Floats]:
    return {
        item.id: expit(with_peers(own, alike, fitted["alone"]) @ fitted["together"]) for item, own, alike in evidence
    }


def scored(items: Sequence[Item], known: dict[str, Floats], threshold: float) -> Json:
    return evaluate(
        items, {i.id: [t.id for t, p in zip(i.tools, known[i.id], strict=True) if p >= threshold] for i in items}
    )


def main(write: bool = False) -> None:
    """With --write, the result replaces the filter's file."""
    clusters, keep = load_benchmark().clusters, SimilarityFilter()
    whole = list(make_items(clusters, seed=0))
    worn = [
        replace(i, id=f"t{i.id}", tools=tuple(terse(t, i.id) for t in i.tools)) for i in make_items(clusters, seed=1)
    ]
    items = whole + worn
    keep.prepare([item.query for item in whole])
    evidence = [(item, *keep.evidence(item.query, item.tools)) for item in items]
    held_out: dict[str, Floats] = {}
    for cluster in clusters:
        fitted = fit([entry for entry in evidence if entry[0].cluster != cluster.id])
        held_out |= chances([entry for entry in evidence if entry[0].cluster == cluster.id], fitted)
    threshold = max(THRESHOLDS, key=lambda least: scored(items, held_out, least)["overall"]["exact"])
    print(f"Threshold {threshold}. Each cluster's queries are scored by weights that were fitted without them.")
    for name, part in (("Bundled", whole), ("Made terse", worn)):
        scores = scored(part, held_out, threshold)
        print(name, scores["overall"], {size: round(row["exact"], 2) for size, row in scores["per_k"].items()})
    if write:
        write_json(WEIGHTS, {**fit(evidence), "threshold": threshold}, indent=None)


if __name__ == "__main__":
    cyclopts.run(main)
