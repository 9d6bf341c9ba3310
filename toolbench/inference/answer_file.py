"""A finished search in the shape of ToolBench's answer files."""

from toolbench.core.types import Json, Message
from toolbench.inference.search.environment import Status
from toolbench.inference.search.harness import Search
from toolbench.inference.search.strategies import Chain, Strategy
from toolbench.inference.search.tree import Node
from toolbench.models.text_protocol import functions


def answer_json(search: Search, strategy: Strategy) -> Json:
    answers, give_ups = search.leaves(Status.ANSWER), search.leaves(Status.GIVE_UP)
    candidates = [search.cutoff] if search.cutoff else answers
    chosen = next(iter(candidates if isinstance(strategy, Chain) else candidates + give_ups), None)
    generation = {
        "valid_data": chosen is not None,
        "final_answer": chosen.description if chosen else "",
        "function": functions(search.case),
        "query_count": len(search.replies),
        "total_tokens": sum(r.usage.input_tokens + r.usage.output_tokens for r in search.replies if r.usage),
        "train_messages": [list(map(_message, n.messages)) for n in chosen.path() if n.messages] if chosen else [],
        "chain": [],
        "query": search.case.messages[-1].content,
    }
    limits = {"single_chain_max_step": search.limits.depth, "answer": 1}
    shape: Json
    if isinstance(strategy, Chain):
        tries = [list(root.walk())[1:] for root in search.roots]
        shape = {
            "try_count": len(tries),
            "trys": [{"chain": list(map(_node, nodes)), "win": any(n.is_terminal for n in nodes)} for nodes in tries],
            "forward_args": {**limits, "pass_at": strategy.attempts},
        }
    else:
        [root] = search.roots
        depths = [node.depth for node in root.walk()]
        widths = {"tree_beam_size": strategy.width, "max_query_count": search.limits.queries, "with_filter": False}
        shape = {
            "tree": {"size": len(depths), "max_length": max(depths) + 1, "tree": _subtree(root)},
            "forward_args": limits | widths,
        }
        generation["finish_type"] = "give_answer" if answers else "give_up" if give_ups else "none"
    paths = [list(map(_node, leaf.path())) for leaf in candidates]
    return {"win": bool(answers), **shape, "compare_candidates": paths, "answer_generation": generation}


def _subtree(node: Node) -> Json:
    return {**_node(node), "children": list(map(_subtree, node.children))}


def _node(node: Node) -> Json:
    fields = {
        "is_terminal": node.is_terminal,
        "pruned": node.pruned,
        "finished": node.is_terminal,
        "depth": node.depth,
        "node_type": node.node_type,
        "description": node.description,
        "Elo": 1000.0,
        "child_count": len(node.children),
        "expand_num": node.expand_num,
    }
    if node.observation is None:
        return fields
    return {**fields, "observation": node.observation, "observation_code": node.observation_code, "io_state": {}}


def _message(message: Message) -> Json:
    turn: Json = {"role": message.role, "content": message.content}
    if message.calls:
        turn["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.raw_arguments}}
            for call in message.calls
        ]
    if message.answers:
        turn |= {"name": message.answers.name, "tool_call_id": message.answers.id}
    return turn
