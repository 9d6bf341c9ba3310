"""How well a filter tells the able tools from the distractors."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from toolbench.mitigation.result import FilterRates, FilterScores, KeepRate
from toolbench.mitigation.subsets import SubsetItem


@dataclass(frozen=True)
class _FilteredItem:
    item: SubsetItem
    kept: set[str]

    @property
    def invented(self) -> set[str]:
        return self.kept - {tool.id for tool in self.item.tools}


def evaluate(items: Sequence[SubsetItem], kept: Mapping[str, Collection[str]]) -> FilterScores:
    """`kept` holds tool ids by item id. Anything else in it is an invented name, and counts against precision."""
    answers = [_FilteredItem(item, set(kept[item.id])) for item in items if item.id in kept]

    by_size: dict[int, list[_FilteredItem]] = {}
    for answer in answers:
        by_size.setdefault(len(answer.item.able), []).append(answer)

    return {
        "overall": _rates(answers),
        "per_k": {str(size): _rates(by_size[size]) for size in sorted(by_size)},
        "keep_rates": _keep_rates(answers),
        "unanswered": len(items) - len(answers),
        "invented": sum(len(answer.invented) for answer in answers),
        "empty": sum(not answer.kept for answer in answers),
    }


def _rates(answers: Sequence[_FilteredItem]) -> FilterRates:
    able = sum(len(answer.item.able) for answer in answers)
    kept = sum(len(answer.kept) for answer in answers)
    hits = sum(len(answer.item.able & answer.kept) for answer in answers)
    exact = sum(answer.item.able == answer.kept for answer in answers)
    return {
        "items": len(answers),
        "precision": hits / kept if kept and able else None,
        "recall": hits / able if able else None,
        "exact": exact / len(answers) if answers else None,
    }


def _keep_rates(answers: Sequence[_FilteredItem]) -> list[KeepRate]:
    offered = Counter[tuple[str, str]]()
    retained = Counter[tuple[str, str]]()
    for answer in answers:
        cluster = answer.item.cluster
        for tool in answer.item.able:
            offered[cluster, tool] += 1
            if tool in answer.kept:
                retained[cluster, tool] += 1

    rates: list[KeepRate] = []
    for (cluster, tool), times in offered.items():
        rates.append({"cluster": cluster, "tool": tool, "offered": times, "kept": retained[cluster, tool] / times})
    return sorted(rates, key=lambda rate: (rate["kept"], rate["tool"]))
