"""The code that deploys a method, as it was measured."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pprint import pformat
from typing import NamedTuple

from toolbench.bias.clusters import ClusterSet
from toolbench.catalogue.merging.draft import server_of
from toolbench.mitigation.methods import needs_balancer, needs_selector, takes_weights
from toolbench.mitigation.result import Fix

_DRAW = '''

def draw(query, tools):
    """One of the tools that the model keeps, by lot."""
    kept = keep(query, tools)
    return [random.choice(kept)] if kept else []

'''


class SelectorSettings(NamedTuple):
    name: str
    options: Mapping[str, object]  # the fields of its ModelOptions that are set


class _NamedTool(NamedTuple):
    cluster: str
    id: str
    name: str  # its owner's own, after its server's if another tool has it too
    is_qualified: bool


def deployment(
    methods: Sequence[Fix],
    benchmark: ClusterSet,
    weights: Mapping[str, float],
    selector: SelectorSettings | None,
    filter_options: Mapping[str, str],
) -> str:
    """Of the first method that is deployed as code."""
    method = next(filter(needs_balancer, methods), None)
    return _code(method, benchmark, weights, selector, filter_options) if method else ""


def _code(
    method: Fix,
    benchmark: ClusterSet,
    weights: Mapping[str, float],
    selector: SelectorSettings | None,
    filter_options: Mapping[str, str],
) -> str:
    """Every text is written as a literal."""
    tools = _named_tools(benchmark)
    lines = _selector_lines(method, selector) if selector and needs_selector(method) else [_import_line(method)]

    if method in ("filter", "rotate"):
        if any(tool.is_qualified for tool in tools):
            lines.append("# Tools that share a name go by SERVER/NAME, which also matches server__name and the like.")
        if len({tool.name for tool in tools}) < len(tools):
            lines.append("# A name can be in one group only, so those that clusters share are in their first.")

    lines += ["", "balancer = Balancer("]
    lines += [f"    {argument}," for argument in _arguments(method, tools, weights, filter_options)]
    lines += [")", "client = wrap(client, balancer)  # an OpenAI or Anthropic client, sync or async"]
    return "\n".join(lines)


def _named_tools(benchmark: ClusterSet) -> list[_NamedTool]:
    holders = Counter(name for _, name in {(tool.id, tool.name) for tool in benchmark.tools})
    tools = []
    for cluster in benchmark.clusters:
        for tool in cluster.tools:
            is_shared = holders[tool.name] > 1
            name = f"{server_of(tool)}/{tool.name}" if is_shared else tool.name
            tools.append(_NamedTool(cluster.id, tool.id, name, is_shared))
    return tools


def _import_line(method: Fix) -> str:
    if method == "filter":
        return "from toolbench.bias.mitigation import Balancer, SimilarityFilter, wrap"
    return "from toolbench.balance import Balancer, wrap"


def _selector_lines(method: Fix, selector: SelectorSettings) -> list[str]:
    options = _keywords(selector.options)
    lines = [
        "from toolbench.bias.mitigation import Balancer, ModelFilter, wrap",
        "from toolbench.models import ModelOptions, load_model",
        "",
        f"keep = ModelFilter(load_model({selector.name!r}, ModelOptions({options})))",
    ]
    if method == "study":
        return ["import random", "", *lines, *_DRAW.splitlines()]
    return lines


def _arguments(
    method: Fix, tools: Sequence[_NamedTool], weights: Mapping[str, float], filter_options: Mapping[str, str]
) -> list[str]:
    if method == "normalise":
        return ["normalise=True"]

    arguments = []
    if not needs_selector(method):
        arguments.append(_literal(_groups(tools)))
    if weights and takes_weights(method):
        by_name = {tool.name: weights[tool.id] for tool in tools if tool.id in weights}
        arguments.append(f"weights={_literal(by_name)}")

    filters = {"filter": f"SimilarityFilter({_keywords(filter_options)})", "study": "draw", "study-balanced": "keep"}
    if method in filters:
        arguments.append(f"filter={filters[method]}")
    return arguments


def _groups(tools: Sequence[_NamedTool]) -> dict[str, list[str]]:
    # Going backwards leaves each name with the first cluster that has it.
    homes = {tool.name: tool.cluster for tool in reversed(tools)}
    groups: dict[str, list[str]] = {tool.cluster: [] for tool in tools}
    for name, cluster in reversed(homes.items()):
        groups[cluster].append(name)
    return groups


def _keywords(options: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _literal(value: object) -> str:
    text = pformat(value, width=110, compact=True, sort_dicts=False)
    return text.replace("\n", "\n    ")
