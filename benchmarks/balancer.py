"""What a Balancer adds to a request, beside what writing that request as JSON takes."""

import json
import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

import cyclopts

from toolbench.balance import Balancer
from toolbench.bias import load_benchmark
from toolbench.core.types import Json, Tool
from toolbench.mitigation.similarity import SimilarityFilter


def main(with_filter: bool = False) -> None:
    benchmark = load_benchmark()
    tools = []
    groups = []
    for cluster in benchmark.clusters:
        tools += [_as_function(tool) for tool in cluster.tools]
        groups.append([tool.name for tool in cluster.tools])
    history = [{"role": role, "content": "Thank you."} for role in ("user", "assistant") * 10]

    encoding = _milliseconds(partial(json.dumps, {"messages": history, "tools": tools}), times=200)
    print(f"{len(tools)} tools in {len(groups)} groups, {len(history)} messages. As JSON they take {encoding:.3f} ms.")

    modes = {
        "Turns by request": Balancer(groups),
        "Turns by conversation": Balancer(groups, per="conversation"),
        "Turns, with plain descriptions": Balancer(groups, normalise=True),
    }
    for name, balancer in modes.items():
        each = _milliseconds(partial(balancer.select, tools, history), times=200)
        print(f"| {name} | {each:.3f} ms | {each / encoding:.1f}× |")

    if with_filter:
        queries = (query for cluster in benchmark.clusters for query in cluster.queries)
        filtering = Balancer(groups, filter=SimilarityFilter())
        each = _milliseconds(lambda: filtering.select(tools, next(queries)), times=20)
        print(f"| With the CPU filter, on new queries | {each:.1f} ms | {each / encoding:.0f}× |")


def _as_function(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _milliseconds(work: Callable[[], object], times: int) -> float:
    totals = timeit.repeat(work, number=times, repeat=9, timer=time.process_time)
    return 1000 * median(totals) / times


if __name__ == "__main__":
    cyclopts.run(main)
