"""Signs that part of an exchange was lost on the way: a call that was not read, its arguments, or the prompt."""

from collections import Counter

from toolbench.core.errors import flag
from toolbench.core.text import count, printable, shorten
from toolbench.core.types import Reply
from toolbench.formats.call_unread import unread_excerpt

_CONTEXT_STEP = 1024  # tokens
_EXCERPT_CHARACTERS = 200


class Losses:
    def __init__(self, requested: str) -> None:
        self._is_ollama = requested.startswith("ollama:")
        self.cut_arguments = 0
        self.unread_calls = 0
        self._unread_example = ""
        self._prompt_sizes = Counter[int]()

    def add(self, reply: Reply) -> None:
        # Some servers give empty arguments for those that were cut.
        if reply.ending == "length" and reply.calls and not reply.calls[-1].arguments:
            self.cut_arguments += 1
        if excerpt := unread_excerpt(reply):
            self.unread_calls += 1
            self._unread_example = self._unread_example or excerpt
        if reply.usage:
            self._prompt_sizes[reply.usage.input_tokens] += 1

    def warnings(self) -> list[str]:
        return [*self._of_calls(), *self._of_arguments(), *self._of_prompts()]

    def _of_calls(self) -> list[str]:
        if not self.unread_calls:
            return []
        example = printable(shorten(self._unread_example, _EXCERPT_CHARACTERS))
        return [
            f"Calls may be unread: {count(self.unread_calls, 'reply', 'replies')} held markup that could not be read "
            "as a call, or held it only in reasoning. If a server runs the model, check its tool-call parser. "
            f"One is: {example}"
        ]

    def _of_arguments(self) -> list[str]:
        if not self.cut_arguments:
            return []
        return [
            f"In {count(self.cut_arguments, 'reply', 'replies')} the output limit cut a call's arguments. "
            f"The pick counts, but the call could not be run. Raise {flag('max_tokens')} for whole calls."
        ]

    def _of_prompts(self) -> list[str]:
        """Ollama cuts a prompt to the size of its context, which is a round number, and counts what is left."""
        longest = max(self._prompt_sizes, default=0)
        is_round = longest > _CONTEXT_STEP and longest % _CONTEXT_STEP == 0
        if not (self._is_ollama and is_round):
            return []
        return [
            f"Ollama counted exactly {longest:,} tokens in {count(self._prompt_sizes[longest], 'prompt')} and never "
            "more, so it has probably cut them to its context. Lost tools look like position bias: "
            "raise OLLAMA_CONTEXT_LENGTH."
        ]
