"""llama.cpp's server, through its own endpoints. It gives each request the slot that holds the most of its prompt."""

import math
from collections.abc import Container, Mapping, Sequence
from functools import cached_property

from toolbench.core.errors import RequestError
from toolbench.core.types import Json
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.hosted.exact.listing import TokenListing
from toolbench.models.hosted.exact.server import TokenServer, checked_listing, expecting
from toolbench.models.hosted.failures import UnparsedCallError

_LISTED = 64
_ONE_STEP = {
    "n_predict": 1,
    "response_fields": ["model", "tokens_evaluated", "completion_probabilities"],
    # The probabilities after a sampler of temperature, and after no other that the server was started with.
    "post_sampling_probs": True,
    "samplers": ["temperature"],
    "dynatemp_range": 0,
    "mirostat": 0,
    "backend_sampling": False,
    # Reuse would shift cached pieces of another prompt into this one, which changes the probabilities.
    "cache_prompt": True,
    "n_cache_reuse": 0,
}
# A bias lifts chosen tokens to the top of the list, and the heat keeps their probabilities within float32's range.
_LIFT = 200.0
_HEAT = 10.0
_DECOY_ODDS = 1000  # against the likeliest other token


class _BrokenCharacterError(RequestError):
    """The server gives no probabilities if the token that it draws is part of a character."""

    def __init__(self) -> None:
        super().__init__("the server's answer lacks the probabilities of tokens", "retry")


class LlamaCppServer(TokenServer):
    def render(self, turns: list[Json], tools: list[Json] | None, ready_to_reply: bool = True) -> str:
        # It would take a last turn of the assistant's for the start of a reply, and leave out its calls.
        calls = turns[-1].get("tool_calls", ())
        results = [{"role": "tool", "tool_call_id": call["id"], "content": ""} for call in calls]
        answer = self._apply_template("/apply-template", turns + results, tools, add_generation_prompt=ready_to_reply)
        with expecting("the prompt"):
            return str(answer["prompt"])

    def encode_chat(self, turns: list[Json], tools: list[Json] | None) -> Tokens:
        return self.encode_transcript(self.render(turns, tools))

    def encode_transcript(self, text: str) -> Tokens:
        return self._tokenize(text, add_special=True)

    def encode(self, text: str) -> Tokens:
        return self._tokenize(text, add_special=False)

    def decode(self, tokens: Tokens) -> str:
        with expecting("the text"):
            return str(self._look_up("/detokenize", {"tokens": tokens})["content"])

    def hints(self, tools: list[Json]) -> Sequence[Container[str]]:
        return [str(self._properties.get(key) or "") for key in ("chat_template_tool_use", "chat_template")]

    def lanes(self) -> int:
        with expecting("its number of slots"):
            slots = int(self._properties["total_slots"])
        return slots if slots > 1 and self._keeps_idle_slots() else 1

    def likeliest(self, sequence: Tokens, temperature: float) -> TokenListing:
        temperature = temperature or 1.0
        try:
            probabilities = self._draw(sequence, _LISTED, temperature)
        except _BrokenCharacterError:
            probabilities = self._draw_a_decoy(sequence, temperature)
        return checked_listing(probabilities, temperature)

    def logits(self, sequence: Tokens, tokens: Tokens) -> dict[int, float]:
        bias = {self._decoy(but=tokens): 2 * _LIFT} | dict.fromkeys(tokens, _LIFT)
        listed = self._draw(sequence, len(bias), _HEAT, bias)
        return {token: _HEAT * math.log(listed[token]) for token in tokens if token in listed}

    def _keeps_idle_slots(self) -> bool:
        """Where the slots share a cache, as by default, starting one empties the others.

        Copying a prompt out and back for each request then takes longer than taking the tool lists one by one.
        """
        prompt = self.encode_transcript("One, two, three,")
        step = {**_ONE_STEP, "prompt": prompt, "logit_bias": [[self._decoy(), _LIFT]], "response_fields": ["timings"]}
        answers = [self._post("/completion", {**step, "id_slot": slot}) for slot in (0, 1, 0)]
        with expecting("its timings"):
            return int(answers[-1]["timings"]["prompt_n"]) < len(prompt)

    def _draw_a_decoy(self, sequence: Tokens, temperature: float) -> dict[int, float]:
        """The same probabilities, from a draw in which a whole character is made far likelier than all the rest.

        A first request finds the bias for that. With a larger one, the others' part would be lost to rounding.
        """
        decoy = self._decoy()
        heated = self._draw(sequence, 2, _HEAT, {decoy: _LIFT})
        rival = max(chance for token, chance in heated.items() if token != decoy)
        deficit = _LIFT + _HEAT * math.log(rival / heated[decoy])
        bias = deficit + temperature * math.log(_DECOY_ODDS)

        weights = self._draw(sequence, _LISTED, temperature, {decoy: bias})
        biased = weights.pop(decoy)
        unbiased = biased * math.exp(-bias / temperature)
        if unbiased >= min(weights.values()):
            weights[decoy] = unbiased
        total = 1 - biased + unbiased
        return {token: weight / total for token, weight in weights.items()}

    def _draw(
        self, sequence: Tokens, listed: int, temperature: float, bias: Mapping[int, float] | None = None
    ) -> dict[int, float]:
        """Have one token drawn, for the probabilities of the likeliest."""
        sampling = {"temperature": temperature, "logit_bias": list((bias or {}).items())}
        try:
            answer = self._post("/completion", {"prompt": sequence, "n_probs": listed, **sampling, **_ONE_STEP})
        except UnparsedCallError:
            raise _BrokenCharacterError from None

        with expecting("the probabilities of tokens"):
            self._note_answer(answer, sequence, int(answer["tokens_evaluated"]))
            if not answer.get("completion_probabilities"):
                raise _BrokenCharacterError
            chances = {entry["id"]: entry["prob"] for entry in answer["completion_probabilities"][0]["top_probs"]}

        if None in chances.values():  # which is how it writes NaN
            raise RequestError("the server's probabilities are not numbers; the model may overflow in F16", "retry")
        return chances

    def _decoy(self, but: Tokens = ()) -> int:
        """A token that is a whole character, and so is safe to draw."""
        return next(token for sign in "!#$%&*" for token in self.encode(sign) if token not in but)

    def _tokenize(self, text: str, add_special: bool) -> Tokens:
        with expecting("tokens"):
            return tuple(map(int, self._look_up("/tokenize", {"content": text, "add_special": add_special})["tokens"]))

    @cached_property
    def _properties(self) -> Json:
        return self._connection.get("/props", {"model": self._model})
