"""A log as exchanges: what each request offered, and what its reply called."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from toolbench.core.types import Json, Reply
from toolbench.formats import requests
from toolbench.formats.call_text import with_text_calls
from toolbench.formats.logs.entries import EntryReader, PlacedEntry
from toolbench.formats.logs.entry import LogEntry
from toolbench.formats.logs.offers import LoggedOffer, ToolBook, leaves_choice
from toolbench.formats.logs.omissions import LogPlace, Omissions
from toolbench.formats.logs.replies import MISSHAPEN, read_reply, whole_response, with_stray_name

_REDACTED = ("__REDACTED__", "redacted-by-litellm", "[REDACTED]", "<redacted>")
_NO_OFFER = LoggedOffer({})


class Exchange(NamedTuple):
    place: LogPlace
    entry: LogEntry
    model: str
    offered: tuple[str, ...] | None  # full names; None if the log does not say
    said: list[str]  # by the user, in order
    reply: Reply | None  # None if the request failed. Its calls have full names


class ExchangeReader:
    def __init__(self, files: Mapping[str, Path], only_model: str | None = None) -> None:
        """`files` are by the names that places give them."""
        are_several = len(files) > 1
        self.subject = "the logs" if are_several else next(iter(files))
        self.tools = ToolBook()
        self.omissions = Omissions(are_several)  # records that were left out
        self.remarks = Omissions(are_several)  # on records that were kept, though a part of them was not read
        self.advice: dict[str, None] = {}  # on how to record what was missing
        self.execution_advice: dict[str, None] = {}  # the same, should only the runs of tools be left to count
        self.unanswered = Counter[str]()  # calls whose replies were not recorded, by model
        self._files = files
        self._only_model = only_model

    def __iter__(self) -> Iterator[Exchange]:
        for placed in EntryReader(self.omissions).read(self._files):
            try:
                exchange = self._exchange(placed)
            except MISSHAPEN:
                self.omissions.lose(placed.place, "a request or reply of an unknown shape")
                continue
            if exchange:
                yield exchange

    def _exchange(self, placed: PlacedEntry) -> Exchange | None:
        place, entry, _ = placed
        response, is_whole = ({}, True) if entry.response is None else whole_response(entry.response)

        model = str(entry.model or response.get("model") or "unknown")
        if self._only_model not in (None, model):
            self.omissions.skip(place, f"a request to {model}")
            return None
        if not leaves_choice(entry.request):
            self.omissions.skip(place, "a request whose tool_choice settled the choice")
            return None

        offer = self._offer(place, entry.request, response)
        if entry.response is None:
            self.omissions.lose(place, "a model's call whose reply was not recorded")
            self.unanswered[model] += 1
            self._advise(entry)
            return None

        reply = self._reply(placed, response, offer)
        is_empty = reply is None or not (reply.calls or reply.ending == "malformed")
        if is_empty and not is_whole:
            self.omissions.lose(place, "a stream that ends before any call")
            return None
        if is_empty and offer is None:
            self.omissions.skip(place, "a request without tools")
            return None
        if offer is None and not entry.advice:  # it was logged whole, so nothing explains a call without tools
            self.omissions.lose(place, "a request without tools that can be read")
            return None

        if reply:
            reply, offer = self._with_full_names(reply, offer)
        if offer is None or not entry.has_order:
            self._advise(entry)
        offered = tuple(offer.names) if offer else None
        return Exchange(place, entry, model, offered, self._said(place, entry.request), reply)

    def _offer(self, place: LogPlace, request: Json, response: Json) -> LoggedOffer | None:
        try:
            return self.tools.read(request, response)
        except MISSHAPEN:
            self.remarks.skip(place, "a request whose tools cannot be read")
            return None

    def _reply(self, placed: PlacedEntry, response: Json, offer: LoggedOffer | None) -> Reply | None:
        reply = read_reply(response)
        if reply is None:
            return None

        if not reply.calls:
            names = {*offer.names, *offer.names.values()} if offer else self.tools.endpoints.keys()
            reply = with_text_calls(replace(reply, raw=response), names)
            if not reply.calls:
                reply = with_stray_name(reply, response, placed.record, names)

        is_blank = not (reply.calls or reply.text or reply.unread) and reply.ending == "done"
        if is_blank and placed.entry.advice:  # a tracing library drops the parts that it does not know
            reply = replace(reply, ending="malformed", unread="neither text nor a call")

        if reply.unread:
            self.remarks.skip(placed.place, f"a reply with {reply.unread}")
        elif not reply.calls and reply.ending == "malformed":
            self.remarks.skip(placed.place, "a reply whose call cannot be read")
        if len(response.get("choices") or ()) > 1:
            self.remarks.skip(placed.place, "a reply with several choices, of which the first counts")
        return reply

    def _with_full_names(self, reply: Reply, offer: LoggedOffer | None) -> tuple[Reply, LoggedOffer | None]:
        """The offer is unknown too if the first call went to an MCP server whose tools are not listed."""
        known = offer or _NO_OFFER
        names = [known.full_name_of(call) if call.name else "" for call in reply.calls]
        for position, (call, name) in enumerate(zip(reply.calls, names, strict=True)):
            if name and name not in known.names and (known is _NO_OFFER or call.namespace in known.servers):
                self.tools.note_called(call)
                offer = None if position == 0 else offer

        if names == [call.name for call in reply.calls]:
            return reply, offer
        calls = tuple(replace(call, name=name) for call, name in zip(reply.calls, names, strict=True))
        return replace(reply, calls=calls), offer

    def _said(self, place: LogPlace, request: Json) -> list[str]:
        try:
            turns = requests.user_turns(request.get("messages") or request.get("input"))
        except MISSHAPEN:
            turns = []

        said = [turn for turn in turns if turn not in _REDACTED]
        if request and not said:
            self.remarks.skip(place, "a request without the user's words, by which to know its conversation")
        return said

    def _advise(self, entry: LogEntry) -> None:
        advice = self.execution_advice if entry.is_execution else self.advice
        if entry.advice:
            advice[entry.advice] = None
