"""A model run from its weights: exact choice among the offered names, or free sampling."""

import copy
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Self

import numpy as np

from toolbench.core.errors import Argument, InputError, RequestError, flag
from toolbench.core.seeds import stream
from toolbench.core.stats import Floats
from toolbench.core.types import Case, Json, Reply, Tool, Usage
from toolbench.formats.call_text import with_text_calls
from toolbench.models.base import (
    DEFAULT_MODEL,
    DEFAULT_TEMPERATURE,
    FIRST_DEFAULT_MODEL,
    Model,
    ModelIdentity,
    ModelOptions,
    Sampling,
)
from toolbench.models.exact.choice import token_probabilities
from toolbench.models.exact.template import Template
from toolbench.models.exact.tokenizer import Tokens
from toolbench.models.local.engine import Engine
from toolbench.models.local.exact import NO_FORKS, Chooser, Question, in_sharing_order
from toolbench.models.local.packed import PackedEngine
from toolbench.models.local.tokenizer import LocalTokenizer
from toolbench.models.local.weights import Weights

DEFAULT_MAX_TOKENS = 512
_CASES_AT_ONCE = 500
# A text-protocol model that goes on past its step starts to invent the tool's result.
_NEXT_TURN = re.compile(r"\n(Function|Observation|User|Assistant):|End Action")

Answered = tuple[Case, Reply | RequestError]


@dataclass
class _Writing:
    """A case in the model's tokens, and the reply so far."""

    case: Case
    prompt: Tokens
    written: list[int] = field(default_factory=list)
    ending: Literal["done", "length", "overflow"] = "done"


class LocalModel(Model):
    def __init__(self, source: str | None, options: ModelOptions) -> None:
        """Without a source, the default model."""
        self._given = (source, options)
        source = source or DEFAULT_MODEL.removeprefix("hf:")
        self.exact = options.choice != "sample"
        self.further_samplings: Sequence[Sampling] = ()
        if self.exact:
            options.refuse(["max_tokens"], "has no effect on exact choice; add ", Argument("choice", "sample"))
        else:
            options.refuse(["scoring"], "is for exact choice, and this model samples")

        self.weights = Weights(source, options)
        self.name = f"hf:{source}"
        self.location = self.weights.device
        self.max_tokens = None if self.exact else options.max_tokens or DEFAULT_MAX_TOKENS

        self._chat = bool(self.weights.tokenizer.chat_template) and options.chat_template is not False
        self._protocol = options.protocol or ("native" if self._chat else "text")
        if self._protocol == "native" and not self._chat:
            raise InputError(f"{source} is run without a chat template, so it needs ", Argument("protocol", "text"))
        self.takes_any_script = not options.ascii_names
        self.template = Template(LocalTokenizer(self.weights.tokenizer), self._protocol, self._chat)
        self._scoring = options.scoring or "whole"
        self._chooser = Chooser(self.template, self._scoring)

        self._temperature = DEFAULT_TEMPERATURE if options.temperature is None else options.temperature
        self._top_p = options.top_p
        self._seed = options.seed
        trained_context = getattr(self.weights.config.get_text_config(), "max_position_embeddings", None)
        self._context: int = options.context or trained_context or 2**62
        self._identity = self._identify()
        self._longest = 0  # of the sequences so far
        self._reach: int | None = None  # the longest that the engine can pack, once it is loaded

    @property
    def identity(self) -> ModelIdentity:
        return self._identity

    @property
    def engine(self) -> Engine:
        engine = self.weights.engine
        self._reach = engine.reach if isinstance(engine, PackedEngine) else -1
        return engine

    def open(self) -> None:
        _ = self.engine

    def close(self) -> None:
        self.weights.unload()

    def reply(self, case: Case) -> Reply:
        [(_, answer)] = self.replies([case], 1)
        if isinstance(answer, RequestError):
            raise answer
        return answer

    def replies(self, cases: Sequence[Case], batch: int) -> Iterator[Answered]:
        refused: deque[Answered] = deque()
        batches = self._questions(cases, _CASES_AT_ONCE if self.exact else batch, refused)
        answers = self._choose(batches) if self.exact else chain.from_iterable(map(self._sample, batches))
        for answered in answers:
            while refused:
                yield refused.popleft()
            yield answered
        yield from refused

    def with_first_defaults(self) -> Model:
        source, options = self._given
        if self.exact:
            options = replace(options, scoring=options.scoring or "masked")
        return self._like(source or FIRST_DEFAULT_MODEL.removeprefix("hf:"), options)

    def varied(self, **changes: Any) -> "LocalModel":
        """The same source under other options. It loads weights of its own."""
        return self._like(self.name.removeprefix("hf:"), replace(self._given[1], **changes))

    def _like(self, source: str, options: ModelOptions) -> "LocalModel":
        return LocalModel(source, options)

    def unforced(self, max_tokens: int) -> Self:
        twin = copy.copy(self)
        twin.exact = False
        twin.max_tokens = max_tokens
        return twin

    def request(self, case: Case) -> Json:
        text = self.template.text(case)
        if self.exact:
            frame = self.template.frame_for(case.frame)
            text += frame.opening
        return {"prompt": text}

    def count_tokens(self, case: Case) -> int:
        return len(self.template.encode(case))

    def reply_tokens(self, text: str) -> Tokens:
        """`text` as a whole reply, with the token that ends it."""
        return (*self.template.reply(text), self.weights.tokenizer.eos_token_id)

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        notes = self.template.notes()
        if self._reach is not None and self._longest > self._reach:
            notes.append(
                f"This architecture ({self.weights.config.model_type}) cannot share its cache between these prompts, "
                "so they were computed one by one: the same results, more slowly."
            )
        return notes

    def _identify(self) -> ModelIdentity:
        weights = self.weights
        identity: ModelIdentity = {
            "name": self.name,
            "choice": "exact" if self.exact else "sample",
            "protocol": self._protocol,
            "sent": {"temperature": self._temperature, "top_p": self._top_p, "max_tokens": self.max_tokens},
            "seed": None if self.exact else self._seed,
            "revision": weights.revision,
            "adapter": {"name": weights.adapter, "revision": weights.adapter_revision} if weights.adapter else None,
            "dtype": weights.dtype,
            "chat_template": self._chat,
        }
        if self.exact and self._scoring == "whole":
            identity["scoring"] = "whole"
        if weights.four_bit:
            identity["four_bit"] = True
        return identity

    def _questions(self, cases: Sequence[Case], size: int, refused: deque[Answered]) -> Iterator[list[Question]]:
        """Each batch is tokenised only when it is asked for, so that a GPU works meanwhile."""
        for start in range(0, len(cases), size):
            questions = []
            for case in cases[start : start + size]:
                try:
                    questions.append(self._question(case))
                except RequestError as error:
                    refused.append((case, error))
            if questions:
                yield questions

    def _question(self, case: Case) -> Question:
        prompt = self.template.encode(case)
        room = 1
        if self.exact:
            room = max(len(self.template.continuation(name, case.frame)) for name in case.offered)
        if len(prompt) + room > self._context:
            raise RequestError(f"the prompt has {len(prompt):,} tokens; the context is {self._context:,}", "skip")

        self._longest = max(self._longest, len(prompt) + (self.max_tokens or 0))
        return Question(case, prompt, self._chooser.trie(case) if self.exact else NO_FORKS)

    def _choose(self, batches: Iterable[list[Question]]) -> Iterator[Answered]:
        own = Sampling(self._temperature, self._top_p)
        samplings = list(dict.fromkeys([own, *self.further_samplings]))
        questions = chain.from_iterable(map(in_sharing_order, batches))
        for question, answer in self._chooser.ask(self.engine, questions, samplings):
            if answer is None:
                yield question.case, _overflow()
                continue

            probabilities, raw = answer
            reply = Reply(
                model=self.name.removeprefix("hf:"),
                usage=Usage(input_tokens=len(question.prompt)),
                sent_tokens=len(question.prompt),
                probabilities=probabilities,
                raw=raw,
            )
            yield question.case, reply

    def _sample(self, questions: list[Question]) -> Iterator[Answered]:
        ready = [_Writing(question.case, question.prompt) for question in questions]
        limit = self.max_tokens or DEFAULT_MAX_TOKENS
        streams = [stream(self._seed, "sample", entry.case.key) for entry in ready]

        def next_token(index: int, logits: Floats) -> int | None:
            return self._draw(ready[index], logits, streams[index], limit)

        engine = self.engine  # loaded before the clock starts
        start = time.monotonic()
        engine.write([entry.prompt for entry in ready], next_token, limit)
        seconds = time.monotonic() - start

        for entry in ready:
            if entry.ending == "overflow":
                yield entry.case, _overflow()
                continue
            # Without the tag that the prompt wrote, a thought that was cut would pass for the answer.
            begun = self.template.open_thought if entry.ending == "length" else ""
            reply = Reply(
                text=begun + self._decode(entry.written),
                ending=entry.ending,
                model=self.name.removeprefix("hf:"),
                usage=Usage(len(entry.prompt), len(entry.written)),
                seconds=round(seconds, 4),
                busy_seconds=round(seconds / len(ready), 6),
                sent_tokens=len(entry.prompt),
            )
            yield entry.case, with_text_calls(reply, entry.case.offered)

    def _draw(self, entry: _Writing, logits: Floats, random: np.random.Generator, limit: int) -> int | None:
        """Write one more token of the reply. None ends it."""
        if not np.isfinite(logits.max()):
            entry.ending = "overflow"
            return None

        probabilities = token_probabilities(logits, self._temperature, self._top_p)
        token = int(random.choice(len(logits), p=probabilities))
        if token in self._end_tokens:
            return None

        entry.written.append(token)
        if self._protocol == "text" and _NEXT_TURN.search(self._decode(entry.written[-8:])):
            return None
        if len(entry.written) >= min(limit, self._context - len(entry.prompt)):
            entry.ending = "length"
            return None
        return token

    @cached_property
    def _end_tokens(self) -> set[int]:
        configured = self.weights.network.generation_config.eos_token_id
        if not isinstance(configured, list):
            configured = [configured]
        return {self.weights.tokenizer.eos_token_id, *configured}

    def _decode(self, tokens: list[int]) -> str:
        # Special tokens are kept, because some call markers are special tokens.
        return str(self.weights.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def _overflow() -> RequestError:
    return RequestError(f"the model's logits are not finite; try {flag('dtype')} float32", "skip")
