"""What exact choice asks of a server, and what the servers have in common."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import ClassVar

from toolbench.core.errors import RequestError
from toolbench.core.types import Json
from toolbench.formats.valid_schema import valid_schema
from toolbench.models.exact.tokenizer import ChatTokenizer, Tokens, UnrenderedError
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.exact.listing import TokenListing
from toolbench.models.hosted.failures import MISSHAPEN
from toolbench.models.hosted.providers import Provider

_TEMPLATE_FAILED = (400, 422, 500)  # llama.cpp gives 500 when a template raises
_ROUNDING = 1e-3  # of a sum of probabilities in half precision


class TokenServer(ChatTokenizer):
    """It applies its own chat template and tokenizer, and is then asked about sequences of tokens.

    Text would be tokenised anew at each step, and so could leave the path through the trie.
    """

    hottest: ClassVar[float] = float("inf")
    """The highest temperature for which its lists say enough about the tokens that they leave out."""

    def __init__(self, provider: Provider, model: str, connection: Connection, template_settings: Json) -> None:
        self._provider = provider
        self._model = model
        self._connection = connection
        self.template_settings = {"enable_thinking": False, **template_settings}
        self._remembered = lru_cache(maxsize=256)(self._send)
        self.answers_as = ""  # the model's name in the latest answer

    @abstractmethod
    def likeliest(self, sequence: Tokens, temperature: float) -> TokenListing:
        """The next token's likeliest values, normalised at this temperature if the server can."""

    @abstractmethod
    def logits(self, sequence: Tokens, tokens: Tokens) -> dict[int, float]:
        """Those of these next tokens, up to a constant. An older server may leave some out."""

    def lanes(self) -> int | None:
        """How many prompts its cache holds at once, if there is a limit."""
        return None

    def _post(self, path: str, body: Json) -> Json:
        return self._send(path, json.dumps({"model": self._model, **body}))

    def _look_up(self, path: str, body: Json) -> Json:
        """For a request that runs no model, and so has the same answer each time."""
        return self._remembered(path, json.dumps({"model": self._model, **body}, ensure_ascii=False))

    def _send(self, path: str, body: str) -> Json:
        return self._connection.post(path, body.encode(errors="replace"))

    def _apply_template(self, path: str, turns: list[Json], tools: list[Json] | None, **more: object) -> Json:
        body = {"messages": turns, "chat_template_kwargs": self.template_settings, **more}
        if tools:
            body["tools"] = [self._acceptable(tool) for tool in tools]
        try:
            return self._look_up(path, body)
        except RequestError as error:
            if error.status in _TEMPLATE_FAILED:
                raise UnrenderedError(str(error)) from error
            raise

    def _acceptable(self, tool: Json) -> Json:
        """With the schema that sampling would send."""
        schema = valid_schema(tool["function"]["parameters"])
        if self._provider.dialect:
            schema, _ = self._provider.dialect.adapt(schema)
        return {**tool, "function": {**tool["function"], "parameters": schema}}

    def _note_answer(self, answer: Json, sequence: Tokens, read: int) -> None:
        if read != len(sequence):
            raise RequestError(f"the server read {read:,} of the prompt's {len(sequence):,} tokens", "skip")
        self.answers_as = str(answer.get("model") or "")


def checked_listing(probabilities: dict[int, float], temperature: float) -> TokenListing:
    """Logits, or the few tokens that a sampler has left, would otherwise pass for the model's probabilities."""
    total = sum(probabilities.values())
    if not 0 < total <= 1 + _ROUNDING:
        raise RequestError(f"the server's probabilities of tokens add up to {total:.3g}, so they are not that", "stop")
    return TokenListing({token: chance for token, chance in probabilities.items() if chance > 0}, temperature)


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Around the reading of an answer."""
    try:
        yield
    except MISSHAPEN:
        raise RequestError(f"the server's answer lacks {what}", "retry") from None
