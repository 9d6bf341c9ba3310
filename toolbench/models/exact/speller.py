"""From the names that a case offers to their trie, in the model's tokens."""

from functools import lru_cache

from toolbench.core.types import CallFrame, Case
from toolbench.models.base import Scoring
from toolbench.models.exact.choice import Fork, find_forks
from toolbench.models.exact.names import Spelling, find_steps, shared_length
from toolbench.models.exact.template import Template


class Speller:
    def __init__(self, template: Template, scoring: Scoring) -> None:
        self._template = template
        self._is_masked = scoring == "masked"
        self._spelling = lru_cache(maxsize=4096)(self._spell)

    def forks(self, case: Case) -> list[Fork]:
        """The points at which the model is asked. Raises RequestError if two names cannot be told apart."""
        frame = self._template.frame_for(case.frame)
        if self._is_masked:
            return find_forks(
                {tool.id: self._template.continuation(name, frame) for name, tool in case.offered.items()}
            )
        return find_steps({tool.id: self._spelling(name, frame) for name, tool in case.offered.items()})

    def _spell(self, name: str, frame: CallFrame) -> Spelling:
        """The token past the name tells `map` from `map_v2`, and from `mapping`, which nobody offered."""
        decode = self._template.tokenizer.decode
        tokens = self._template.continuation(name, frame)
        opening = shared_length(tokens, self._template.reply(frame.opening))

        named = decode(self._template.reply(frame.opening + name))
        for end in range(opening + 1, len(tokens)):
            written = decode(tokens[:end])
            if written != named and written.startswith(named):
                return Spelling(tokens[:end], opening)
        return Spelling(tokens, opening)
