"""Reading answers back from ToolEval's converted format, which has a file for each method."""

from pathlib import Path

from toolbench.agents.answers import Answer
from toolbench.core.errors import InputError
from toolbench.core.types import Call, Json
from toolbench.inference.answer_file import read_answer
from toolbench.inference.environments.base import Status
from toolbench.inference.search.finish import FINISH, finish
from toolbench.inference.search.tree import Node


def converted_files(source: Path) -> list[Path]:
    """The file, or the files in the folder. None if they are of another format, which the first one tells."""
    files = [source] if source.is_file() else sorted(source.glob("[!.]*.json"))
    if not files:
        return []

    content = read_answer(files[0])
    entries = content.values() if isinstance(content, dict) else ()
    is_converted = any(isinstance(entry, dict) and "available_tools" in entry for entry in entries)
    is_empty_export = content == {}  # of a method that answered nothing
    return files if is_converted or is_empty_export else []


def load_converted(path: Path) -> dict[str, Answer]:
    """By task."""
    content = read_answer(path)
    try:
        return {task: _answer(entry) for task, entry in content.items()}
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: not a file of answers in ToolEval's converted format") from error


def _answer(entry: Json) -> Answer:
    root = Node()
    node = root
    steps = entry["answer"]["answer_details"]
    while steps:
        [step] = steps
        node = _add_step(node, step)
        steps = step.get("next")

    ending = str(entry["answer"].get("final_answer") or "")
    return Answer(
        query=str(entry["query"]),
        root=root,
        passed=_status(ending) == Status.ANSWER,
        finish=ending,
        queries=None,
        tokens=0,
        functions=[function.get("function", function) for function in entry["available_tools"]],
        conversation=[],
        trail=[(each.description, each.observation) for each in node.path()],
        votes={},
        rejections=[],
        is_outlined=False,
    )


def _add_step(parent: Node, step: Json) -> Node:
    """Gives the new end of the path."""
    if step["role"] == "assistant":
        return parent.add("Thought", str(step["message"] or ""))
    if step["role"] != "tool":
        return parent

    call = step["message"]
    node = parent.add("Action", str(call["name"])).add("Action Input", str(call["arguments"]))
    node.observation = str(call.get("response") or "")
    if call["name"] == FINISH.name:
        node.observation_code = _status(node.description)
        node.is_terminal = node.observation_code == Status.ANSWER
    return node


def _status(finish_arguments: str) -> int:
    return finish(Call(FINISH.name, None, finish_arguments)).status
