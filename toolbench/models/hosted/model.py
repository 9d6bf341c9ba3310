"""A model behind a server."""

import json
from collections.abc import Sequence
from dataclasses import replace

from toolbench.core.errors import Argument, InputError, RequestError, flag
from toolbench.core.text import count, shorten
from toolbench.core.types import Call, Case, Json, Message, Reply, Tool
from toolbench.formats.call_text import with_text_calls
from toolbench.formats.valid_schema import valid_schema, with_properties
from toolbench.formats.wire import chat, messages, responses
from toolbench.models.base import BYTES_A_TOKEN, CallProtocol, Model, ModelIdentity, ModelOptions
from toolbench.models.hosted.batches import BATCH_APIS
from toolbench.models.hosted.connection import Connection
from toolbench.models.hosted.failures import MISSHAPEN, UnparsedCallError
from toolbench.models.hosted.providers import Provider
from toolbench.models.hosted.rejections import explained
from toolbench.models.text_protocol import functions, transcript

_WIRES = {"chat": chat, "responses": responses, "messages": messages}
_OURS = ("model", "messages", "input", "system", "tools", "stream", "n")
_TOKENS_OF_SILENCE = 3  # white space, and the token that ends a reply
_ECHOED = ("tools", "instructions")  # Responses sends the request back


class HostedModel(Model):
    def __init__(self, provider: Provider, model: str, options: ModelOptions, key: str | None) -> None:
        self._provider = provider
        self._model = model
        self._wire = _WIRES[provider.wire]
        self._connection = Connection(provider, options, key)
        self._native = options.protocol != "text"
        checks_names = self._native and provider.domain  # the paid services take ASCII alone
        self.takes_any_script = not (checks_names or options.ascii_names)
        self.name = f"{provider.name}:{model}"
        self.location = self._connection.location
        self.max_tokens = options.max_tokens or provider.required_limit
        self._settings = _settings(provider, options, self.max_tokens)
        marks_its_own = "cache_control" in self._settings
        self.marked_cache = provider.marked_cache if self._native and not marks_its_own else None
        if provider.has_batches:
            self.batch_api = BATCH_APIS[provider.wire](provider, self._connection, self._encoded, self._batch_reply)

    @property
    def identity(self) -> ModelIdentity:
        protocol: CallProtocol = "native" if self._native else "text"
        return {"name": self.name, "choice": "sample", "protocol": protocol, "sent": self._settings}

    def open(self) -> None:
        self._connection.open()

    def close(self) -> None:
        self._connection.close()

    def request(self, case: Case) -> Json:
        if self._native:
            offered = functions(case)
            for function in offered:
                function["parameters"], _ = self._adapted(function["parameters"])
            conversation = self._wire.body(case.messages, offered)
            if self._provider.signs_calls:
                chat.sign_foreign_calls(conversation)
            if self.marked_cache and case.cache_prefix:
                messages.mark_prefix(conversation)
        else:
            conversation = self._wire.body([Message("user", transcript(case))], [])
        return {"model": self._model, **conversation, **self._settings}

    def reply(self, case: Case) -> Reply:
        body = self._encoded(case)
        sent_tokens = self.count_tokens(case) if case.cache_prefix else len(body) // BYTES_A_TOKEN
        try:
            raw = self._connection.post(self._wire.PATH, body)
        except RequestError as error:
            return self._read_error(case, error, sent_tokens)
        return self._read(case, raw, sent_tokens)

    def _batch_reply(self, case: Case, answer: Json | RequestError) -> Reply:
        if isinstance(answer, RequestError):
            return self._read_error(case, answer, self.count_tokens(case))
        return self._read(case, answer, self.count_tokens(case))

    def _read_error(self, case: Case, error: RequestError, sent_tokens: int) -> Reply:
        if isinstance(error, UnparsedCallError):
            return Reply(ending="malformed", sent_tokens=sent_tokens, raw={"error": str(error)})
        raise explained(error, case, self.name, self._settings) from None

    def _read(self, case: Case, raw: Json, sent_tokens: int) -> Reply:
        try:
            reply: Reply = self._wire.parse(raw)
        except MISSHAPEN:
            excerpt = shorten(json.dumps(raw), 200)
            raise RequestError(f"the server's answer is not a reply: {excerpt}", "retry") from None

        reply = replace(
            reply,
            calls=tuple(self._with_own_parameters(call, case) for call in reply.calls),
            model=str(raw.get("model") or ""),
            sent_tokens=sent_tokens,
            raw={field: value for field, value in raw.items() if field not in _ECHOED},
        )
        if self._provider.hides_unread_calls and case.tools and _lacks_what_was_written(reply):
            return replace(reply, ending="malformed")
        return with_text_calls(reply, case.offered)

    def count_tokens(self, case: Case) -> int:
        unmarked = replace(case, cache_prefix=False) if case.cache_prefix else case
        return len(self._encoded(unmarked)) // BYTES_A_TOKEN

    def notes(self, tools: Sequence[Tool]) -> list[str]:
        notes = [self._provider.caveat] if self._provider.caveat else []
        if not self._native:
            return notes

        invalid = [tool.id for tool in tools if valid_schema(tool.parameters) != tool.parameters]
        causes = {
            "they are not valid JSON Schema as written": invalid,
            f"{self._provider.name} forbids parts of them": self._changed_schemas(tools),
        }
        for cause, changed in causes.items():
            if changed:
                notes.append(
                    f"{count(len(changed), 'schema')} had to be changed, because {cause}: "
                    f"{', '.join(changed)}. {flag('dry_run')} shows what is sent."
                )
        return notes

    def _changed_schemas(self, tools: Sequence[Tool]) -> list[str]:
        changed = []
        for tool in tools:
            schema, renamed = self._adapted(tool.parameters)
            if schema != self._sendable(tool.parameters):
                renames = [f" ('{old}' sent as '{new}')" for old, new in renamed.items()]
                changed.append(tool.id + "".join(renames))
        return changed

    def _encoded(self, case: Case) -> bytes:
        text = json.dumps(self.request(case), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")

    def _adapted(self, schema: Json) -> tuple[Json, dict[str, str]]:
        """The schema as this provider accepts it, and the new name of each parameter that was renamed."""
        schema = self._sendable(schema)
        return self._provider.dialect.adapt(schema) if self._provider.dialect else (schema, {})

    def _sendable(self, schema: Json) -> Json:
        """Valid JSON Schema. The paid services also want its top level spelt out."""
        valid = valid_schema(schema)
        return with_properties(valid) if self._provider.domain else valid

    def _with_own_parameters(self, call: Call, case: Case) -> Call:
        if call.name not in case.offered or not call.arguments:
            return call
        _, renamed = self._adapted(case.offered[call.name].parameters)
        own_names = {new: old for old, new in renamed.items()}
        arguments = {own_names.get(name, name): value for name, value in call.arguments.items()}
        return replace(call, arguments=arguments)


def _lacks_what_was_written(reply: Reply) -> bool:
    is_empty = reply.ending == "done" and not reply.calls and not reply.text.strip()
    return is_empty and reply.usage is not None and reply.usage.output_tokens > _TOKENS_OF_SILENCE


def _settings(provider: Provider, options: ModelOptions, max_tokens: int | None) -> Json:
    """What every request holds beside the model, the conversation and the tools."""
    extra = options.extra_body or {}
    for field in _OURS:
        if field in extra:
            raise InputError(Argument("extra_body"), f" cannot set '{field}'")

    asked = {"temperature": options.temperature, "top_p": options.top_p, provider.limit_field: max_tokens}
    settings: Json = {field: value for field, value in asked.items() if value is not None}
    if options.reasoning_effort:
        settings |= provider.effort(options.reasoning_effort)
    return settings | extra
