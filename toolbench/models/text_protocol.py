"""The Thought / Action / Action Input protocol: tools and history as one piece of text, laid out as ToolLLaMA's."""

from toolbench.core.types import Case, Json, Message
from toolbench.models.prompts import prompt

_SPEAKERS = {"system": "System", "user": "User", "assistant": "Assistant", "tool": "Function"}


def functions(case: Case) -> list[Json]:
    """The tools as a model is shown them. A case with a frame of its own has listed them in its messages."""
    if case.frame:
        return []
    return [
        {"name": name, "description": tool.description, "parameters": tool.parameters}
        for name, tool in case.offered.items()
    ]


def with_instructions(messages: tuple[Message, ...], instructions: str) -> tuple[Message, ...]:
    """The conversation with more text at the end of its system message."""
    if messages and messages[0].role == "system":
        return (Message("system", f"{messages[0].content}\n\n{instructions}"), *messages[1:])
    return (Message("system", instructions), *messages)


def transcript(case: Case) -> str:
    messages = case.messages
    if offered := functions(case):
        # A Python literal, not JSON: it is what ToolLLaMA was trained on and what the study's models saw.
        instructions = prompt("text_protocol", tools=repr(offered))
        messages = with_instructions(messages, instructions)

    lines = [f"{_SPEAKERS[message.role]}: {_said(message)}\n" for message in messages]
    return "".join(lines) + "Assistant:\n"


def _said(message: Message) -> str:
    if not message.calls:
        return message.content
    steps = "".join(f"\nAction: {call.name}\nAction Input: {call.raw_arguments or '{}'}" for call in message.calls)
    return f"Thought: {message.content}{steps}"
