"""ToolEval's converted format."""

from collections.abc import Iterator

from toolbench.agents.answers import Answer
from toolbench.core.types import Json
from toolbench.inference.answer_file import calls_of
from toolbench.inference.search.finish import FINISH


def converted(answer: Answer, method: str) -> Json:
    steps: list[tuple[str, object]] = [("system", ""), ("user", "")]
    steps += _of_conversation(answer) if answer.conversation else _of_tree(answer)

    details: list[Json] = []  # each step holds the next
    for role, message in reversed(steps):
        details = [{"role": role, "message": message, "next": details}]

    summary = {"method": method, "total_steps": len(steps), "final_answer": answer.finish, "answer_details": details}
    return {"query": answer.query, "available_tools": answer.functions, "answer": summary}


def _of_conversation(answer: Answer) -> Iterator[tuple[str, object]]:
    """Text that came with a call is dropped."""
    messages = answer.conversation
    for number, message in enumerate(messages):
        calls = list(calls_of(message))
        if message.get("role") == "assistant" and not calls:
            yield "assistant", message.get("content") or ""

        for place, call in enumerate(calls, number + 1):  # the results follow in the order of the calls
            unanswered = call["name"] == FINISH.name or place >= len(messages)
            response = "" if unanswered else messages[place].get("content")
            yield "tool", _call(call["name"], call["arguments"], response)


def _of_tree(answer: Answer) -> Iterator[tuple[str, object]]:
    for node in answer.kept_path():
        if node.node_type == "Thought":
            yield "assistant", node.description
        elif node.node_type == "Action Input":
            yield "tool", _call(node.function, node.description, node.observation)


def _call(name: str, arguments: str, response: str | None) -> Json:
    return {"name": name, "arguments": arguments, "response": response or ""}
