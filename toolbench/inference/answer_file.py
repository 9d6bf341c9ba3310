"""A finished search in the shape of ToolBench's answer files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolbench.core.files import read_json
from toolbench.core.types import Json
from toolbench.inference.environments.base import Status
from toolbench.inference.search.baselines import Chain, Ranked
from toolbench.inference.search.harness import DEEPEST, Search
from toolbench.inference.search.methods import Method
from toolbench.inference.search.tree import Node
from toolbench.models.text_protocol import functions

FORMAT = 1  # of the "toolbias" key


def read_answer(path: Path) -> Any:
    return read_json(path, max_depth=2 * DEEPEST + 20)


def calls_of(message: Json) -> Iterator[Json]:
    """Older files have `function_call`, and newer ones `tool_calls`."""
    yield from (call["function"] for call in message.get("tool_calls") or ())
    if message.get("function_call"):
        yield message["function_call"]


def answer_json(search: Search, method: Method, answer: Node | None) -> Json:
    give_ups, is_chain = search.leaves(Status.GIVE_UP), method.strategy is Chain
    candidates = [leaf for leaf in (search.cutoff, answer) if leaf]
    chosen = next(iter(candidates if is_chain else candidates + give_ups), None)
    generation = {
        "valid_data": chosen is not None,
        "final_answer": chosen.description if chosen else "",
        "function": functions(search.case),
        "query_count": search.queries,
        "total_tokens": sum(r.usage.input_tokens + r.usage.output_tokens for r in search.replies if r.usage),
        "train_messages": [node.messages for node in chosen.path() if node.messages] if chosen else [],
        "chain": [],
        "query": search.case.messages[-1].content,
    }
    limits = {"single_chain_max_step": search.limits.depth, "answer": 1}
    shape: Json
    if is_chain:
        tries = [list(first.walk()) for first in search.record.children]
        shape = {
            "try_count": len(tries),
            "trys": [{"chain": list(map(_node, nodes)), "win": any(n.is_terminal for n in nodes)} for nodes in tries],
            "forward_args": {**limits, "pass_at": method.width},
        }
    else:
        depths = [node.depth for node in search.record.walk()]
        widths = {"tree_beam_size": method.width, "max_query_count": search.limits.queries}
        shape = {
            "tree": {"size": len(depths), "max_length": max(depths) + 1, "tree": _subtree(search.record)},
            "forward_args": {**limits, **widths, "with_filter": method.strategy is Ranked},
        }
        generation["finish_type"] = "give_answer" if answer else "give_up" if give_ups else "none"
    paths = [list(map(_node, leaf.path())) for leaf in candidates]
    return {"win": bool(answer), **shape, "compare_candidates": paths, "answer_generation": generation}


def _subtree(node: Node) -> Json:
    return {**_node(node), "children": list(map(_subtree, node.children))}


def _node(node: Node) -> Json:
    fields = {
        "is_terminal": node.is_terminal,
        "pruned": node.pruned,
        "finished": node.finished or node.is_terminal,
        "depth": node.depth,
        "node_type": node.node_type,
        "description": node.description,
        "Elo": 1000.0,
        "child_count": len(node.children),
        "expand_num": node.expand_num,
    }
    if node.observation is None:
        return fields
    state = {"source": node.source} if node.source else {}
    return {**fields, "observation": node.observation, "observation_code": node.observation_code, "io_state": state}
