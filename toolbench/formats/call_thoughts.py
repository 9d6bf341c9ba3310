"""Telling a model's reasoning from what it says."""

import re

THOUGHT_TAGS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",  # Kimi K3
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "<ifm|think>": "</ifm|think>",
    "<think:opensource>": "</think:opensource>",  # Hunyuan
}
"""What opens a thought, and what closes it."""

_OPENING = re.compile("|".join(map(re.escape, THOUGHT_TAGS)))
_CLOSING = re.compile("|".join(map(re.escape, THOUGHT_TAGS.values())))
_TAG = re.compile(rf"({_OPENING.pattern})\s*|{_CLOSING.pattern}")

# gpt-oss reasons in messages of their own. One with a recipient in its header is a call, whatever its channel.
_ANALYSIS = re.compile(r"(^|<\|start\|>assistant)<\|channel\|>analysis<\|message\|>.*?(<\|end\|>|\Z)", re.DOTALL)
_MESSAGE_HEADER = re.compile(r"<\|start\|>assistant|<\|channel\|>(final|commentary)<\|message\|>")


def visible_text(text: str) -> str:
    """Without the model's reasoning, finished or not."""
    text = text.replace("\r\n", "\n")
    after_reasoning = _CLOSING.split(text)[-1]
    visible = _OPENING.split(after_reasoning)[0]
    without_analysis = _ANALYSIS.sub("", visible)
    return _MESSAGE_HEADER.sub("", without_analysis)


def open_thought(prompt: str) -> str:
    """The tag of the thought that a prompt ends by opening, if any."""
    ending = prompt.rstrip()
    return next((opening for opening in THOUGHT_TAGS if ending.endswith(opening)), "")


def without_thought_tags(text: str) -> str:
    return _TAG.sub("", text)
