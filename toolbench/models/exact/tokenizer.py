"""What a template needs of a model, whether its tokenizer is in this process or behind a server."""

from collections.abc import Container, Sequence
from typing import Protocol

from toolbench.core.types import Json

Tokens = tuple[int, ...]


class UnrenderedError(Exception):
    """The chat template refuses this conversation."""


class ChatTokenizer(Protocol):
    def render(self, turns: list[Json], tools: list[Json] | None, ready_to_reply: bool = True) -> str:
        """The conversation in the chat template, with thinking off. Raises UnrenderedError."""

    def encode_chat(self, turns: list[Json], tools: list[Json] | None) -> Tokens:
        """The prompt that `render` gives. Raises UnrenderedError."""

    def prompt(self, turns: list[Json], tools: list[Json] | None) -> tuple[str, Tokens]:
        """What `render` and `encode_chat` give, which a tokenizer may know how to get with less work."""
        return self.render(turns, tools), self.encode_chat(turns, tools)

    def encode_transcript(self, text: str) -> Tokens:
        """A prompt that no chat template has touched."""

    def encode(self, text: str) -> Tokens:
        """Part of a reply: its control tokens are read as such, and none is added."""

    def decode(self, tokens: Tokens) -> str:
        """With the control tokens."""

    def hints(self, tools: list[Json]) -> Sequence[Container[str]]:
        """Where the markers of the model's calls may be found, the surest first."""
