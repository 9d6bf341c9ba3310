"""The code that deploys a method."""

from collections.abc import Mapping, Sequence
from pprint import pformat
from typing import NamedTuple

from toolbench.bias.clusters import ClusterSet
from toolbench.core.types import by_wire_name
from toolbench.mitigation.methods import needs_selector
from toolbench.mitigation.result import Fix


class _SentTool(NamedTuple):
    cluster: str
    id: str
    name: str  # as the model was sent it


def snippet(method: Fix, benchmark: ClusterSet, weights: Mapping[str, float], selector: str) -> str:
    """Tools go by the names that the model was sent. Every text is written as a literal."""
    tools = _sent_tools(benchmark)
    lines = _imports(method)

    distinct_names = {tool.name for tool in tools}
    if len(distinct_names) < len(tools):
        lines.append("# A name can be in one group only, so those that clusters share are in their first.")

    lines += ["", "balancer = Balancer("]
    lines += [f"    {argument}," for argument in _arguments(method, tools, weights, selector)]
    lines += [")", "client = wrap(client, balancer)  # an OpenAI or Anthropic client, sync or async"]
    return "\n".join(lines)


def _sent_tools(benchmark: ClusterSet) -> list[_SentTool]:
    tools = []
    for cluster in benchmark.clusters:
        tools += [_SentTool(cluster.id, tool.id, name) for name, tool in by_wire_name(cluster.tools).items()]
    return tools


def _imports(method: Fix) -> list[str]:
    if needs_selector(method):
        return [
            "from toolbench.bias.mitigation import Balancer, ModelFilter, wrap",
            "from toolbench.models import load_model",
        ]
    if method == "filter":
        return ["from toolbench.bias.mitigation import Balancer, SimilarityFilter, wrap"]
    return ["from toolbench.bias.mitigation import Balancer, wrap"]


def _arguments(method: Fix, tools: Sequence[_SentTool], weights: Mapping[str, float], selector: str) -> list[str]:
    if method == "normalise":
        return ["normalise=True"]

    arguments = []
    if not needs_selector(method):
        arguments.append(_literal(_groups(tools)))
    if weights:
        by_name = {tool.name: weights[tool.id] for tool in tools if tool.id in weights}
        arguments.append(f"weights={_literal(by_name)}")

    if method == "filter":
        arguments.append("filter=SimilarityFilter()")
    elif needs_selector(method):
        arguments.append(f"filter=ModelFilter(load_model({selector!r}))")
    return arguments


def _groups(tools: Sequence[_SentTool]) -> dict[str, list[str]]:
    # Going backwards leaves each name with the first cluster that has it.
    homes = {tool.name: tool.cluster for tool in reversed(tools)}
    groups: dict[str, list[str]] = {tool.cluster: [] for tool in tools}
    for name, cluster in reversed(homes.items()):
        groups[cluster].append(name)
    return groups


def _literal(value: object) -> str:
    text = pformat(value, width=110, compact=True, sort_dicts=False)
    return text.replace("\n", "\n    ")
