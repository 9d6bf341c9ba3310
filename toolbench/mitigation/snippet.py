"""The code that deploys a method."""

from collections.abc import Mapping
from pprint import pformat

from toolbench.bias.clusters import ClusterSet
from toolbench.core.types import by_wire_name
from toolbench.mitigation.methods import Fix


def snippet(method: Fix, benchmark: ClusterSet, weights: Mapping[str, float], selector: str) -> str:
    """Tools go by the names that the model was sent. Every text is written as a literal."""
    names = {(c.id, tool.id): name for c in benchmark.clusters for name, tool in by_wire_name(c.tools).items()}
    home = {name: cluster for (cluster, _), name in reversed(names.items())}
    groups = {c.id: [name for name in reversed(home) if home[name] == c.id] for c in benchmark.clusters}
    imports, settings = ["Balancer", "wrap"], []
    if method in ("filter", "rotate"):
        settings.append(_literal(groups))
    if weights and method != "normalise":
        settings.append(
            f"weights={_literal({name: weights[key] for (_, key), name in names.items() if key in weights})}"
        )
    if method == "filter":
        imports, settings = [*imports, "SimilarityFilter"], [*settings, "filter=SimilarityFilter()"]
    elif method.startswith("study"):
        imports, settings = [*imports, "ModelFilter"], [*settings, f"filter=ModelFilter(load_model({selector!r}))"]
    elif method == "normalise":
        settings.append("normalise=True")
    lines = [f"from toolbench.bias.mitigation import {', '.join(sorted(imports))}"]
    lines += ["from toolbench.models import load_model"] * method.startswith("study")
    lines += ["# A name can be in one group only, so those that clusters share are in their first."] * (
        len(home) < len(names)
    )
    lines += ["", "balancer = Balancer(", *(f"    {setting}," for setting in settings), ")"]
    return "\n".join([*lines, "client = wrap(client, balancer)  # an OpenAI or Anthropic client, sync or async"])


def _literal(value: object) -> str:
    return pformat(value, width=110, compact=True, sort_dicts=False).replace("\n", "\n    ")
