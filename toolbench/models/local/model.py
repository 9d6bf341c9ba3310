"""A model run from its weights: exact choice among the offered names, or free sampling."""

import copy
import re
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from toolbench.core.errors import InputError, RequestError
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.types import Case, Json, Reply, Tool, Usage
from toolbench.formats.call_text import with_text_calls
from toolbench.models.base import Model, ModelIdentity, ModelOptions
from toolbench.models.local.choice import Fork, find_forks, token_probabilities, tool_probabilities
from toolbench.models.local.engine import Engine, Read, Tokens
from toolbench.models.local.packed import PackedEngine, can_pack
from toolbench.models.local.template import Template
from toolbench.models.local.weights import Weights

DEFAULT_TEMPERATURE = 0.5  # the study's
DEFAULT_MAX_TOKENS = 512
_CASES_AT_ONCE = 500
# A text-protocol model that goes on past its step starts to invent the tool's result.
_NEXT_TURN = re.compile(r"\n(Function|Observation|User|Assistant):|End Action")

Answered = tuple[Case, Reply | RequestError]


class LocalModel(Model):
    def __init__(self, source: str, options: ModelOptions) -> None:
        self.exact = options.choice != "sample"
        if self.exact:
            options.refuse(["max_tokens"], "has no effect on exact choice; add --choice sample")
        self.weights = weights = Weights(source, options)
        chat = bool(weights.tokenizer.chat_template) and options.chat_template is not False
        self._protocol = options.protocol or ("native" if chat else "text")
        if self._protocol == "native" and not chat:
            raise InputError(f"{source} is run without a chat template, so it needs --protocol text")
        self.template = Template(weights.tokenizer, self._protocol, chat)
        self._temperature = DEFAULT_TEMPERATURE if options.temperature is None else options.temperature
        self._top_p, self._seed = options.top_p, options.seed
        trained_context = getattr(weights.config.get_text_config(), "max_position_embeddings", None)
        self._context: int = options.context or trained_context or 2**62
        self.name = f"hf:{source}"
        self.location = weights.device
        self.max_tokens = None if self.exact else options.max_tokens or DEFAULT_MAX_TOKENS
        self._identity: ModelIdentity = {
            "name": self.name,
            "choice": "exact" if self.exact else "sample",
            "protocol": self._protocol,
            "sent": {"temperature": self._temperature, "top_p": self._top_p, "max_tokens": self.max_tokens},
            "seed": None if self.exact else self._seed,
            "revision": weights.revision,
            "adapter": {"name": weights.adapter, "revision": weights.adapter_revision} if weights.adapter else None,
            "dtype": weights.dtype,
            "chat_template": chat,
        }
        if weights.four_bit:
            self._identity["four_bit"] = True
        self._longest = 0

    @property
    def identity(self) -> ModelIdentity:
        return self._identity

    @cached_property
    def engine(self) -> Engine:
        network = self.weights.network
        return PackedEngine(network) if can_pack(network) else Engine(network)

    def open(self) -> None:
        _ = self.engine

    def reply(self, case: Case) -> Reply:
        [(_, answer)] = self.replies([case], 1)
        if isinstance(answer, RequestError):
            raise answer
        return answer

    def replies(self, cases: Sequence[Case], batch: int) -> Iterator[Answered]:
        size = _CASES_AT_ONCE if self.exact else batch
        for start in range(0, len(cases), size):
            ready = []
            for case in cases[start : start + size]:
                try:
                    ready.append((case, self._prompt(case), self._forks(case) if self.exact else []))
                except RequestError as error:
                    yield case, error
            if ready:
                yield from self._choose(ready) if self.exact else self._sample([entry[:2] for entry in ready])

    def unforced(self, max_tokens: int) -> Self:
        self.open()  # now, so that the copy shares the engine
        twin = copy.copy(self)
        twin.exact, twin.max_tokens = False, max_tokens
        return twin

    def request(self, case: Case) -> Json:
        return {
            "prompt": self.template.text(case) + ((case.frame or self.template.frame).opening if self.exact else "")
        }

    def count_tokens(self, case: Case) -> int:
        return len(self.template.encode(case))

    def reply_tokens(self, text: str) -> Tokens:
        """`text` as a whole reply, with the token that ends it."""
        return (*self.template.reply(text), self.weights.tokenizer.eos_token_id)

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        notes = []
        if self.template.lists_tools_itself:
            notes.append("This model's chat template ignores tools, so they were listed in the system message.")
        engine = vars(self).get("engine")
        if engine and (not isinstance(engine, PackedEngine) or self._longest > engine.reach):
            notes.append(
                f"This architecture ({self.weights.config.model_type}) cannot share its cache between these prompts, "
                "so they were computed one by one: the same results, more slowly."
            )
        return notes

    def _prompt(self, case: Case) -> Tokens:
        prompt = self.template.encode(case)
        room = max(len(self.template.continuation(name, case.frame)) for name in case.offered) if self.exact else 1
        if len(prompt) + room > self._context:
            raise RequestError(f"the prompt has {len(prompt):,} tokens; the context is {self._context:,}", "skip")
        self._longest = max(self._longest, len(prompt) + (self.max_tokens or 0))
        return prompt

    def _forks(self, case: Case) -> list[Fork]:
        return find_forks(
            {tool.id: self.template.continuation(name, case.frame) for name, tool in case.offered.items()}
        )

    def _choose(self, ready: list[tuple[Case, Tokens, list[Fork]]]) -> Iterator[Answered]:
        yield from ((case, self._chosen(case, prompt, [], [])) for case, prompt, forks in ready if not forks)
        owners = [(owner, number) for owner, (_, _, forks) in enumerate(ready) for number in range(len(forks))]
        reads = [Read(prompt + fork.path, fork.tokens) for _, prompt, forks in ready for fork in forks]
        known: list[dict[int, Floats]] = [{} for _ in ready]
        for index, logits in self.engine.read(reads):
            owner, number = owners[index]
            case, prompt, forks = ready[owner]
            known[owner][number] = logits
            if len(known[owner]) == len(forks):
                yield case, self._chosen(case, prompt, forks, [known[owner][key] for key in range(len(forks))])

    def _chosen(self, case: Case, prompt: Tokens, forks: list[Fork], logits: list[Floats]) -> Reply | RequestError:
        if not all(np.isfinite(row).all() for row in logits):
            return _overflow()
        ids = [tool.id for tool in case.tools]
        return Reply(
            model=self.name.removeprefix("hf:"),
            usage=Usage(input_tokens=len(prompt)),
            sent_tokens=len(prompt),
            probabilities=tool_probabilities(ids, forks, logits, self._temperature, self._top_p),
            # The logits give the probabilities at any other temperature too.
            raw={"forks": [{"tools": f.tools, "logits": row.tolist()} for f, row in zip(forks, logits, strict=True)]},
        )

    def _sample(self, ready: list[tuple[Case, Tokens]]) -> Iterator[Answered]:
        limit = self.max_tokens or DEFAULT_MAX_TOKENS
        streams = [stream(self._seed, "sample", case.key) for case, _ in ready]
        written: list[list[int]] = [[] for _ in ready]
        endings: dict[int, str] = {}

        def next_token(index: int, logits: Floats) -> int | None:
            if not np.isfinite(logits.max()):
                endings[index] = "overflow"
                return None
            probabilities = token_probabilities(logits, self._temperature, self._top_p)
            token, tokens = int(streams[index].choice(len(logits), p=probabilities)), written[index]
            if token in self._end_tokens:
                return None
            tokens.append(token)
            if self._protocol == "text" and _NEXT_TURN.search(self._decode(tokens[-8:])):
                return None
            if len(tokens) >= min(limit, self._context - len(ready[index][1])):
                endings[index] = "length"
                return None
            return token

        engine, start = self.engine, time.monotonic()
        engine.write([prompt for _, prompt in ready], next_token, limit)
        seconds = time.monotonic() - start
        for index, (case, prompt) in enumerate(ready):
            text = self._decode(written[index])
            reply = Reply(
                text=text,
                ending="length" if index in endings else "done",
                model=self.name.removeprefix("hf:"),
                usage=Usage(len(prompt), len(written[index])),
                seconds=round(seconds, 4),
                busy_seconds=round(seconds / len(ready), 6),
                sent_tokens=len(prompt),
            )
            yield case, _overflow() if endings.get(index) == "overflow" else with_text_calls(reply, case.offered)

    @cached_property
    def _end_tokens(self) -> set[int]:
        configured = self.weights.network.generation_config.eos_token_id
        return {self.weights.tokenizer.eos_token_id, *(configured if isinstance(configured, list) else [configured])}

    def _decode(self, tokens: list[int]) -> str:
        # Special tokens are kept, because some call markers are special tokens.
        return str(self.weights.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def _overflow() -> RequestError:
    return RequestError("the model's logits are not finite; try --dtype float32", "skip")
