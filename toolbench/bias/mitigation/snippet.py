"""The code that deploys a method."""

from collections.abc import Mapping
from pprint import pformat

from toolbench.bias.benchmark import Benchmark
from toolbench.bias.mitigation.methods import Method
from toolbench.core.types import by_wire_name


def snippet(method: Method, benchmark: Benchmark, weights: Mapping[str, float], selector: str) -> str:
    """Tools go by the names that the model was sent. Every text is written as a literal."""
    names = {tool.id: name for name, tool in by_wire_name([t for c in benchmark.clusters for t in c.tools]).items()}
    imports, settings = ["Balancer", "wrap"], []
    if method in ("filter", "rotate"):
        settings.append(_literal({c.id: [names[tool.id] for tool in c.tools] for c in benchmark.clusters}))
    if weights and method != "normalise":
        settings.append(f"weights={_literal({names[key]: weight for key, weight in weights.items()})}")
    if method == "filter":
        imports, settings = [*imports, "SimilarityFilter"], [*settings, "filter=SimilarityFilter()"]
    elif method.startswith("study"):
        imports, settings = [*imports, "ModelFilter"], [*settings, f"filter=ModelFilter(load_model({selector!r}))"]
    elif method == "normalise":
        settings.append("normalise=True")
    lines = [f"from toolbench.bias.mitigation import {', '.join(sorted(imports))}"]
    lines += ["from toolbench.models import load_model"] * method.startswith("study")
    lines += ["", "balancer = Balancer(", *(f"    {setting}," for setting in settings), ")"]
    return "\n".join([*lines, "client = wrap(client, balancer)  # an OpenAI or Anthropic client, sync or async"])


def _literal(value: object) -> str:
    return pformat(value, width=110, compact=True, sort_dicts=False).replace("\n", "\n    ")
