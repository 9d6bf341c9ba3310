"""A finished search in the shape of ToolBench's answer files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from toolbench.core.files import read_json
from toolbench.core.types import Json, Outcome
from toolbench.inference.environments.base import Status
from toolbench.inference.search.baselines import Chain, Ranked
from toolbench.inference.search.harness import DEEPEST, Search
from toolbench.inference.search.methods import Method
from toolbench.inference.search.tree import Node
from toolbench.models.base import ModelIdentity
from toolbench.models.text_protocol import functions

FORMAT = 1  # of the "toolbias" key

_MOST_NESTING = 2 * DEEPEST + 20  # a node takes an object and a list


class AnswerFacts(TypedDict):
    """What we add to an answer file, under the key "toolbias"."""

    format: int
    task: str  # a digest of the prompt and the tools
    model: ModelIdentity
    answered_by: str  # the model, as the reply names it
    environment: str | None  # its kind; None if the search stopped at the first call
    outcome: Outcome  # of the first call
    picked: str | None
    order: Sequence[str]  # the ids of the tools, as they were offered
    votes: dict[str, int]  # in ranking: "cast" and "unreadable"
    rejections: list[str]  # of requests in mid-search


def read_answer(path: Path) -> Any:
    return read_json(path, max_depth=_MOST_NESTING)


def calls_of(message: Json) -> Iterator[Json]:
    """Older files have `function_call`, and newer ones `tool_calls`."""
    for call in message.get("tool_calls") or ():
        yield call["function"]
    if message.get("function_call"):
        yield message["function_call"]


def answer_json(search: Search, method: Method, answer: Node | None) -> Json:
    candidates = [leaf for leaf in (search.cutoff, answer) if leaf]
    if method.strategy is Chain:
        shape = _as_chains(search, method)
        generation = _generation(search, candidates)
    else:
        give_ups = search.leaves(Status.GIVE_UP)
        shape = _as_tree(search, method)
        generation = _generation(search, candidates + give_ups)
        generation["finish_type"] = _finish_type(answer, give_ups)

    paths = [_nodes(leaf.path()) for leaf in candidates]
    return {"win": bool(answer), **shape, "compare_candidates": paths, "answer_generation": generation}


def _generation(search: Search, endings: Sequence[Node]) -> Json:
    """The first of `endings` is the one that is kept."""
    kept_path = endings[0].path() if endings else []
    usages = [reply.usage for reply in search.replies if reply.usage]
    return {
        "valid_data": bool(endings),
        "final_answer": endings[0].description if endings else "",
        "function": functions(search.case),
        "query_count": search.queries,
        "total_tokens": sum(usage.input_tokens + usage.output_tokens for usage in usages),
        "train_messages": [node.messages for node in kept_path if node.messages],
        "chain": [],
        "query": search.case.messages[-1].content,
    }


def _finish_type(answer: Node | None, give_ups: Sequence[Node]) -> str:
    if answer:
        return "give_answer"
    return "give_up" if give_ups else "none"


def _as_chains(search: Search, method: Method) -> Json:
    tries = []
    for first in search.record.children:
        nodes = list(first.walk())
        tries.append({"chain": _nodes(nodes), "win": any(node.is_terminal for node in nodes)})

    return {
        "try_count": len(tries),
        "trys": tries,
        "forward_args": {"single_chain_max_step": search.limits.depth, "answer": 1, "pass_at": method.width},
    }


def _as_tree(search: Search, method: Method) -> Json:
    depths = [node.depth for node in search.record.walk()]
    return {
        "tree": {"size": len(depths), "max_length": max(depths) + 1, "tree": _subtree(search.record)},
        "forward_args": {
            "single_chain_max_step": search.limits.depth,
            "answer": 1,
            "tree_beam_size": method.width,
            "max_query_count": search.limits.queries,
            "with_filter": method.strategy is Ranked,
        },
    }


def _subtree(node: Node) -> Json:
    return {**_node(node), "children": [_subtree(child) for child in node.children]}


def _nodes(nodes: Iterable[Node]) -> list[Json]:
    return [_node(node) for node in nodes]


def _node(node: Node) -> Json:
    fields: Json = {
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
    if node.observation is not None:
        fields["observation"] = node.observation
        fields["observation_code"] = node.observation_code
        fields["io_state"] = {"source": node.source} if node.source else {}
    return fields
