"""What a Balancer adds to a request, beside what writing that request as JSON takes."""

import json
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

import cyclopts

from toolbench.balance import Balancer
from toolbench.bias import load_benchmark
from toolbench.mitigation.similarity import SimilarityFilter


def main(with_filter: bool = False) -> None:
    clusters = load_benchmark().clusters
    functions = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for c in clusters for t in c.tools
    ]
    tools, groups = (
        [{"type": "function", "function": f} for f in functions],
        [[t.name for t in c.tools] for c in clusters],
    )
    history = [{"role": role, "content": "Thank you."} for role in ("user", "assistant") * 10]
    queries = iter(query for cluster in clusters for query in cluster.queries)
    modes = {
        "Turns by request": Balancer(groups),
        "Turns by conversation": Balancer(groups, per="conversation"),
        "Turns, with plain descriptions": Balancer(groups, normalise=True),
    }
    encoding = _milliseconds(lambda: json.dumps({"messages": history, "tools": tools}), 200)
    print(f"{len(tools)} tools in {len(groups)} groups, {len(history)} messages. As JSON they take {encoding:.3f} ms.")
    for name, balancer in modes.items():
        each = _milliseconds(partial(balancer.select, tools, history), 200)
        print(f"| {name} | {each:.3f} ms | {each / encoding:.1f}× |")
    if with_filter:
        filtering = Balancer(groups, filter=SimilarityFilter())
        each = _milliseconds(lambda: filtering.select(tools, next(queries)), 20)
        print(f"| With the CPU filter, on new queries | {each:.1f} ms | {each / encoding:.0f}× |")


def _milliseconds(work: Callable[[], object], times: int) -> float:
    return 1000 * median(timeit.repeat(work, number=times, repeat=9)) / times


if __name__ == "__main__":
    cyclopts.run(main)
