"""vLLM's server. `prompt_logprobs` would score a whole name at once, but it reads the prompt anew each time."""

import math
from collections.abc import Container, Sequence

from toolbench.core.types import Json
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.hosted.exact.listing import TokenListing
from toolbench.models.hosted.exact.server import TokenServer, checked_listing, expecting

_LISTED = 20  # the most that it allows by default
# With these, its raw and its processed probabilities are the same, whatever defaults the model came with.
_UNPROCESSED = {"temperature": 1.0, "top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
_UNPENALISED = {"presence_penalty": 0.0, "frequency_penalty": 0.0}


class VllmServer(TokenServer):
    hottest = 1.0

    def render(self, turns: list[Json], tools: list[Json] | None, ready_to_reply: bool = True) -> str:
        return self.decode(self._tokenize_chat(turns, tools, ready_to_reply))

    def encode_chat(self, turns: list[Json], tools: list[Json] | None) -> Tokens:
        return self._tokenize_chat(turns, tools, ready_to_reply=True)

    def encode_transcript(self, text: str) -> Tokens:
        return _tokens_in(self._look_up("/tokenize", {"prompt": text, "add_special_tokens": True}))

    def encode(self, text: str) -> Tokens:
        return _tokens_in(self._look_up("/tokenize", {"prompt": text, "add_special_tokens": False}))

    def decode(self, tokens: Tokens) -> str:
        with expecting("the text"):
            return str(self._look_up("/detokenize", {"tokens": tokens})["prompt"])

    def hints(self, tools: list[Json]) -> Sequence[Container[str]]:
        """It keeps its template to itself, but a prompt with tools often tells the model how to call them."""
        return [self.render([{"role": "user", "content": "."}], tools)]

    def likeliest(self, sequence: Tokens, temperature: float) -> TokenListing:
        logprobs = self._logprobs(sequence, logprobs=_LISTED)
        ranked = sorted(logprobs, key=lambda token: -logprobs[token])[:_LISTED]  # the drawn token comes at any rank
        with expecting("the probabilities of tokens"):
            return checked_listing({token: math.exp(logprobs[token]) for token in ranked}, 1.0)

    def logits(self, sequence: Tokens, tokens: Tokens) -> dict[int, float]:
        logprobs = self._logprobs(sequence, logprobs=0, logprob_token_ids=tokens)
        return {token: logprobs[token] for token in tokens if token in logprobs}

    def _logprobs(self, sequence: Tokens, **wanted: object) -> dict[int, float]:
        body = {"prompt": sequence, "max_tokens": 1, "return_tokens_as_token_ids": True}
        answer = self._post("/v1/completions", body | _UNPROCESSED | _UNPENALISED | wanted)
        with expecting("the probabilities of tokens"):
            self._note_answer(answer, sequence, int(answer["usage"]["prompt_tokens"]))
            listed = answer["choices"][0]["logprobs"]["top_logprobs"][0]
            return {int(token.removeprefix("token_id:")): float(logprob) for token, logprob in listed.items()}

    def _tokenize_chat(self, turns: list[Json], tools: list[Json] | None, ready_to_reply: bool) -> Tokens:
        return _tokens_in(self._apply_template("/tokenize", turns, tools, add_generation_prompt=ready_to_reply))


def _tokens_in(answer: Json) -> Tokens:
    with expecting("tokens"):
        return tuple(map(int, answer["tokens"]))
