"""Reading a whole search back from a ToolBench answer file, ours or another's."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from toolbench.core.errors import InputError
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
    queries: int
    tokens: int
    functions: list[Json]
    conversation: list[Json]  # of the path that was kept, if one was
    trail: list[tuple[str, str | None]]  # of the answer, if there is one
    votes: Json
    rejections: list[str]
    is_outlined: bool  # made when offline tools gave a bare outline, with no values

    @property
    def text(self) -> str:
        return final_answer(self.finish) if self.passed else ""

    @property
    def gave_up(self) -> bool:
        return not self.passed and any(node.observation_code == Status.GIVE_UP for node in self.root.walk())

    @property
    def sources(self) -> Counter[str]:
        return Counter(node.source for node in self.root.walk() if node.source)

    def kept_path(self) -> list[Node]:
        """To the answer, or else along the first children. Two branches may end in the same words."""
        nodes = list(self.root.walk())
        ends = (node for node in nodes if node.is_terminal and _trail(node.path()) == self.trail)
        return (next(ends, None) or next(node for node in nodes if not node.children)).path()


def load_answer(path: Path) -> Answer:
    value = read_answer(path)
    try:
        generation, ours = value["answer_generation"], value.get("toolbias") or {}
        if ours and ours["format"] != FORMAT:
            raise InputError(f"{path}: answer format {ours['format']} needs a newer toolbias")
        if ours and ours["environment"] is None:
            raise InputError(f"{path}: was made with --test_bias, so it holds no whole search")
        kept = generation.get("train_messages") if generation["valid_data"] else None
        return Answer(
            query=str(generation.get("query") or ""),
            root=_tree(value),
            passed=bool(value["win"]),  # finish_type says give_answer even where there is none
            finish=str(generation.get("final_answer") or ""),
            queries=int(generation["query_count"]),
            tokens=int(generation.get("total_tokens") or 0),
            functions=[entry.get("function", entry) for entry in generation["function"]],
            conversation=[dict(message) for message in kept[-1]] if kept else [],
            trail=_trail([_child(Node(), entry) for entry in next(iter(value.get("compare_candidates") or ()), ())]),
            votes=ours.get("votes") or {},
            rejections=ours.get("rejections") or [],
            is_outlined=bool(ours) and "votes" not in ours,
        )
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: not a ToolBench answer file") from error


def _trail(nodes: list[Node]) -> list[tuple[str, str | None]]:
    return [(node.description, node.observation) for node in nodes]


def _tree(value: Json) -> Node:
    root = Node()
    if "tree" in value:
        pending = [(root, value["tree"]["tree"])]
        while pending:
            node, entry = pending.pop()
            pending += [(_child(node, child), child) for child in entry.get("children") or ()]
    else:
        for attempt in value["trys"]:
            node = root
            for entry in attempt["chain"]:
                node = _child(node, entry)
    return root


def _child(parent: Node, entry: Json) -> Node:
    node = parent.add(entry["node_type"], str(entry["description"] or ""))
    node.observation, node.observation_code = entry.get("observation"), entry.get("observation_code")
    node.is_terminal, node.pruned = node.observation_code == Status.ANSWER, bool(entry.get("pruned"))
    state = entry.get("io_state")
    node.expand_num, node.source = int(entry.get("expand_num") or 0), str((state or {}).get("source") or "")
    return node
