"""Reading a whole search back from a ToolBench answer file, ours or another's."""

from dataclasses import dataclass
from pathlib import Path

from toolbench.core.errors import Argument, InputError
from toolbench.core.types import Json
from toolbench.inference.answer_file import FORMAT, read_answer
from toolbench.inference.environments.base import Status
from toolbench.inference.search.finish import final_answer
from toolbench.inference.search.tree import Node


@dataclass(frozen=True)
class Answer:
    query: str
    root: Node
    passed: bool
    finish: str  # the raw arguments of the Finish call that was kept, which may be a give-up
    queries: int | None  # None from ToolEval's converted format, which keeps one path and no counts
    tokens: int
    functions: list[Json]
    conversation: list[Json]  # of the path that was kept, if one was
    trail: list[tuple[str, str | None]]  # of the answer, if there is one
    votes: dict[str, int]
    rejections: list[str]
    is_outlined: bool  # made when offline tools gave a bare outline, with no values

    @property
    def text(self) -> str:
        return final_answer(self.finish) if self.passed else ""

    @property
    def gave_up(self) -> bool:
        return not self.passed and any(node.observation_code == Status.GIVE_UP for node in self.root.walk())

    def kept_path(self) -> list[Node]:
        """To the answer, or else along the first children. Two branches may end in the same words."""
        for node in self.root.walk():
            if node.is_terminal and _trail(node.path()) == self.trail:
                return node.path()
        first_leaf = next(node for node in self.root.walk() if not node.children)
        return first_leaf.path()


def load_answer(path: Path) -> Answer:
    content = read_answer(path)
    try:
        return _answer(content, path)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: not a ToolBench answer file") from error


def _answer(content: Json, path: Path) -> Answer:
    generation = content["answer_generation"]
    ours = content.get("toolbias") or {}
    if ours and ours["format"] != FORMAT:
        raise InputError(f"{path}: answer format {ours['format']} needs a newer toolbias")
    if ours and ours["environment"] is None:
        raise InputError(f"{path}: was made with ", Argument("first_call_only"), ", so it holds no whole search")

    conversations = generation.get("train_messages") if generation["valid_data"] else None
    candidates = content.get("compare_candidates") or [[]]
    answer_nodes = [_add_child(Node(), entry) for entry in candidates[0]]
    return Answer(
        query=str(generation.get("query") or ""),
        root=_from_tree(content["tree"]["tree"]) if "tree" in content else _from_chains(content["trys"]),
        passed=bool(content["win"]),  # finish_type says give_answer even where there is none
        finish=str(generation.get("final_answer") or ""),
        queries=int(generation["query_count"]),
        tokens=int(generation.get("total_tokens") or 0),
        functions=[entry.get("function", entry) for entry in generation["function"]],
        conversation=[dict(message) for message in conversations[-1]] if conversations else [],
        trail=_trail(answer_nodes),
        votes=ours.get("votes") or {},
        rejections=ours.get("rejections") or [],
        is_outlined=bool(ours) and "votes" not in ours,
    )


def _trail(nodes: list[Node]) -> list[tuple[str, str | None]]:
    return [(node.description, node.observation) for node in nodes]


def _from_tree(top: Json) -> Node:
    root = Node()
    pending = [(root, top)]
    while pending:
        node, entry = pending.pop()
        for child in entry.get("children") or ():
            pending.append((_add_child(node, child), child))
    return root


def _from_chains(tries: list[Json]) -> Node:
    root = Node()
    for attempt in tries:
        node = root
        for entry in attempt["chain"]:
            node = _add_child(node, entry)
    return root


def _add_child(parent: Node, entry: Json) -> Node:
    state = entry.get("io_state") or {}
    node = parent.add(entry["node_type"], str(entry["description"] or ""))
    node.observation = entry.get("observation")
    node.observation_code = entry.get("observation_code")
    node.is_terminal = node.observation_code == Status.ANSWER
    node.pruned = bool(entry.get("pruned"))
    node.expand_num = int(entry.get("expand_num") or 0)
    node.source = str(state.get("source") or "")
    return node
