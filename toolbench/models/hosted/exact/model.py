"""A served model whose choice is computed from its probabilities, with the trie and the scoring of a local one."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.types import Case, Json, Reply, Tool, Usage
from toolbench.models.base import DEFAULT_TEMPERATURE, CallProtocol, Model, ModelIdentity, ModelOptions, Sampling
from toolbench.models.exact.choice import path_probabilities, stored_logits, tool_probabilities
from toolbench.models.exact.speller import Speller
from toolbench.models.exact.template import Template
from toolbench.models.exact.tokenizer import UnrenderedError
from toolbench.models.hosted.address import base_url
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.exact.llamacpp import LlamaCppServer
from toolbench.models.hosted.exact.server import TokenServer
from toolbench.models.hosted.exact.vllm import VllmServer
from toolbench.models.hosted.exact.walk import chosen_logits, walk_names
from toolbench.models.hosted.model import HostedModel
from toolbench.models.hosted.providers import Provider

SERVERS: dict[str, type[TokenServer]] = {"llamacpp": LlamaCppServer, "vllm": VllmServer}

_TEMPLATE_SETTINGS = "chat_template_kwargs"
_IN_THE_PROMPT = ("model", "messages", "tools", _TEMPLATE_SETTINGS)
_TRIAL_RUN = [{"role": "user", "content": "Hello."}]


class _Prepared(NamedTuple):
    """What is learnt from the server once."""

    template: Template
    speller: Speller
    lanes: int | None


class ExactServedModel(Model):
    exact = True

    def __init__(self, provider: Provider, model: str, options: ModelOptions, key: str | None) -> None:
        temperature = DEFAULT_TEMPERATURE if options.temperature is None else options.temperature
        self._scoring = options.scoring or "whole"
        self._sampling = Sampling(temperature, options.top_p)
        self._protocol: CallProtocol = options.protocol or "native"
        _refuse_what_cannot_be_done(provider, replace(options, temperature=temperature, scoring=self._scoring))

        self._extra = options.extra_body or {}
        template_settings = self._extra.get(_TEMPLATE_SETTINGS, {})
        self._connection = Connection(provider, replace(options, base_url=_root(provider, options.base_url)), key)
        self._server = SERVERS[provider.name](provider, model, self._connection, template_settings)
        self._prepared: _Prepared | None = None
        self._preparing = threading.Lock()

        # The provider's caveat is about its parsing of calls, which exact choice does not use.
        extra_body = {_TEMPLATE_SETTINGS: self._server.template_settings}
        sampled = replace(options, temperature=temperature, extra_body=extra_body)
        self._sampler_arguments = (replace(provider, caveat=None), model, sampled, key)
        self._sampler = HostedModel(*self._sampler_arguments)
        self.name = self._sampler.name
        self.location = self._sampler.location
        self.takes_any_script = self._sampler.takes_any_script

    @property
    def identity(self) -> ModelIdentity:
        identity: ModelIdentity = {
            "name": self.name,
            "choice": "exact",
            "protocol": self._protocol,
            "sent": self._sampling._asdict(),
        }
        if self._scoring == "whole":
            identity["scoring"] = "whole"
        if self._extra:
            identity["template_settings"] = self._extra[_TEMPLATE_SETTINGS]
        return identity

    @property
    def template(self) -> Template:
        return self._prepare().template

    def open(self) -> None:
        self._connection.open()
        try:
            self._prepare()
        except (RequestError, UnrenderedError) as error:
            cause = f" needs the probabilities of tokens, and {self.name} gave none: {error}"
            raise InputError(Argument("choice", "exact"), cause) from None

    def close(self) -> None:
        self._connection.close()
        self._sampler.close()

    def lanes(self) -> int | None:
        return self._prepare().lanes

    def reply(self, case: Case) -> Reply:
        template, speller, _ = self._prepare()
        prompt = template.encode(case)
        forks = speller.forks(case)
        ids = [tool.id for tool in case.tools]

        if self._scoring == "masked":
            logits = [chosen_logits(self._server, prompt + fork.path, fork.tokens) for fork in forks]
            probabilities = tool_probabilities(ids, forks, logits, *self._sampling)
            raw = stored_logits(forks, logits)
        else:
            walked = walk_names(self._server, prompt, forks, self._sampling)
            probabilities = path_probabilities(ids, forks, walked.chances)
            raw = {"unseen_mass": walked.unseen}

        return Reply(
            model=self._server.answers_as,
            usage=Usage(input_tokens=len(prompt)),
            sent_tokens=len(prompt),
            probabilities=probabilities,
            raw=raw,
        )

    def unforced(self, max_tokens: int) -> Model:
        provider, model, options, key = self._sampler_arguments
        self._sampler.close()
        self._sampler = HostedModel(provider, model, replace(options, max_tokens=max_tokens), key)
        return self._sampler

    def request(self, case: Case) -> Json:
        """What the server makes the prompt from."""
        sampled = self._sampler.request(case)
        return {field: value for field, value in sampled.items() if field in _IN_THE_PROMPT}

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        of_the_template = self._prepared.template.notes() if self._prepared else []
        return [*self._sampler.notes(tools), *of_the_template]

    def _prepare(self) -> _Prepared:
        with self._preparing:
            if self._prepared is None:
                self._try_the_server()
                template = Template(self._server, self._protocol, chat=True)
                self._prepared = _Prepared(template, Speller(template, self._scoring), self._server.lanes())
            return self._prepared

    def _try_the_server(self) -> None:
        prompt = self._server.encode_chat(_TRIAL_RUN, None)
        if self._scoring == "whole":
            self._server.likeliest(prompt, self._sampling.temperature)
        else:
            chosen_logits(self._server, prompt, tuple(set(prompt)))


def _refuse_what_cannot_be_done(provider: Provider, options: ModelOptions) -> None:
    if provider.name not in SERVERS:
        able = " and ".join(f"{name}:" for name in SERVERS)
        cause = f" needs the weights (hf:) or a server that gives the probabilities of tokens ({able})"
        raise InputError(Argument("choice", "exact"), f"{cause}, and {provider.name}: is neither")

    sample = Argument("choice", "sample")
    options.refuse(["max_tokens", "reasoning_effort"], "has no effect on exact choice; use ", sample)
    for field, value in (options.extra_body or {}).items():
        if field != _TEMPLATE_SETTINGS or not isinstance(value, dict):
            cause = f" can set only an object of {_TEMPLATE_SETTINGS} under exact choice, and has '{field}'"
            raise InputError(Argument("extra_body"), cause)

    hottest = SERVERS[provider.name].hottest
    if options.scoring == "whole" and (options.temperature or 0) > hottest:
        cause = f"{provider.name}: lists too few tokens to score whole names at a temperature above {hottest:g}; use "
        raise InputError(cause, sample, " or ", Argument("scoring", "masked"))


def _root(provider: Provider, given: str | None) -> str:
    """The server's own endpoints lie beside those that it shares with OpenAI."""
    parts = urlsplit(base_url(provider, given))
    return parts._replace(path=parts.path.removesuffix("/v1")).geturl()
