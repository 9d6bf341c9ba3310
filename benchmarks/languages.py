"""The CPU filter on English, Spanish and Russian queries, under each embedder. The tools stay in English."""

from dataclasses import replace
from pathlib import Path

import cyclopts

from toolbench.bias import load_benchmark
from toolbench.core.files import read_json
from toolbench.mitigation.filter_score import evaluate
from toolbench.mitigation.similarity import WEIGHTS, SimilarityFilter
from toolbench.mitigation.subsets import SubsetItem, make_items

TRANSLATIONS = read_json(Path(__file__).with_name("translations.json"))
QUERIES = 10  # that are translated, in each cluster


def items_in(language: str, draws: int) -> list[SubsetItem]:
    """Every language gets the same candidates."""
    clusters = load_benchmark().clusters
    if language != "English":
        clusters = tuple(replace(each, queries=tuple(TRANSLATIONS[language][each.id])) for each in clusters)

    items = []
    for seed in range(draws):
        items += [replace(item, id=f"{seed}/{item.id}") for item in make_items(clusters, seed, QUERIES)]
    return items


def kept_ids(keep: SimilarityFilter, item: SubsetItem) -> list[str]:
    names = keep(item.query, item.tools)
    return [tool.id for tool in item.tools if tool.name in names]


def main(draws: int = 2) -> None:
    """Each query gets this many draws of eight candidates."""
    for embedder in WEIGHTS:
        keep = SimilarityFilter(embedder=embedder)
        for language in ("English", "Spanish", "Russian"):
            items = items_in(language, draws)
            keep.prepare([item.query for item in items])
            scores = evaluate(items, {item.id: kept_ids(keep, item) for item in items})
            print(embedder, language, scores["overall"])


if __name__ == "__main__":
    cyclopts.run(main)
