"""What happened in a run, whichever benchmark it was for: outcomes, usage, cost and signs of trouble."""

import re
from collections import Counter
from collections.abc import Mapping

from typing_extensions import TypedDict

from toolbench.core.errors import flag
from toolbench.core.text import count
from toolbench.core.types import OUTCOMES, Outcome, Reply, Trial
from toolbench.runner.losses import Losses

_CUT_BELOW = 0.5  # of our estimate; tokenizers and tool renderings differ by less
_SNAPSHOT = re.compile(r"([-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest)|:latest)$")

OutcomeCounts = dict[Outcome, int]


class ReplyCounts(TypedDict):
    total: int
    several_calls: int  # replies that held more than one call
    text_calls: int  # replies that wrote a call in their text
    invalid_arguments: int  # replies with arguments that are not a JSON object
    cut_arguments: int  # replies in which the output limit cut a call's arguments
    unread_calls: int  # replies with what looks like a call, where none was read
    cut_prompts: int  # replies for which the server counted under half of the prompt
    batched: int  # replies that came in a provider's batch, at its price
    answered_by: dict[str, int]  # by the model's name as the replies give it


class TokenCounts(TypedDict):
    """None if any reply came without a count."""

    input_tokens: int | None
    output_tokens: int | None


class Spending(TypedDict):
    usage: TokenCounts
    cost_usd: float | None  # None if any reply had no price


class RunSummary(Spending):
    """The part of a result that every benchmark has."""

    outcomes: OutcomeCounts
    replies: ReplyCounts


class Summary:
    """Counts trials as they are read."""

    def __init__(self, requested: str) -> None:
        self.requested = requested  # provider:name
        self.outcomes = Counter[Outcome]()
        self.errors = Counter[str]()
        self.replies: ReplyCounts = {
            "total": 0,
            "several_calls": 0,
            "text_calls": 0,
            "invalid_arguments": 0,
            "cut_arguments": 0,
            "unread_calls": 0,
            "cut_prompts": 0,
            "batched": 0,
            "answered_by": {},
        }
        self.unread_parts = Counter[str]()  # replies, by the first thing in them that was not understood
        self.input_tokens = 0
        self.output_tokens = 0
        self.cost_usd = 0.0
        self._losses = Losses(requested)
        self._all_counted = True
        self._all_priced = True

    def add(self, trial: Trial) -> None:
        self.outcomes[trial.outcome] += 1
        if trial.error:
            self.errors[trial.error] += 1
        for reply in trial.replies:
            self._count_reply(reply)
            self._count_spending(reply)

    def to_json(self) -> RunSummary:
        return {
            "outcomes": {outcome: self.outcomes[outcome] for outcome in OUTCOMES},
            "replies": self.replies,
            "usage": {
                "input_tokens": self.input_tokens if self._all_counted else None,
                "output_tokens": self.output_tokens if self._all_counted else None,
            },
            "cost_usd": self.cost_usd if self._all_priced else None,
        }

    def warnings(self) -> list[str]:
        """For a benchmark in which only the first call counts."""
        return self.troubles(*self.several_calls())

    def troubles(self, *more: str) -> list[str]:
        return [
            *self._failures(),
            *self._unread_parts(),
            *self._truncations(),
            *self._losses.warnings(),
            *more,
            *self._cut_prompts(),
            *self._other_models(),
        ]

    def several_calls(self) -> list[str]:
        several = self.replies["several_calls"]
        if not several:
            return []
        share = several / self.replies["total"]
        return [
            f"{share:.1%} of replies ({several:,}) held several calls. Only the first counts, "
            "so a model that calls every tool in list order looks biased by position."
        ]

    def _count_reply(self, reply: Reply) -> None:
        replies = self.replies
        replies["total"] += 1
        if len(reply.calls) > 1:
            replies["several_calls"] += 1
        if any(call.from_text for call in reply.calls):
            replies["text_calls"] += 1
        if any(call.arguments is None for call in reply.calls):
            replies["invalid_arguments"] += 1
        self._losses.add(reply)
        replies["cut_arguments"] = self._losses.cut_arguments
        replies["unread_calls"] = self._losses.unread_calls
        if reply.usage and 0 < reply.usage.input_tokens < _CUT_BELOW * reply.sent_tokens:
            replies["cut_prompts"] += 1
        if reply.batch:
            replies["batched"] += 1
        if reply.unread:
            self.unread_parts[reply.unread] += 1
        if reply.model:
            replies["answered_by"][reply.model] = replies["answered_by"].get(reply.model, 0) + 1

    def _count_spending(self, reply: Reply) -> None:
        if reply.cost_usd is None:
            self._all_priced = False
        else:
            self.cost_usd += reply.cost_usd

        if reply.usage is None:
            self._all_counted = False
        else:
            self.input_tokens += reply.usage.input_tokens
            self.output_tokens += reply.usage.output_tokens

    def _failures(self) -> list[str]:
        failed = self.outcomes["error"]
        if not failed:
            return []
        causes = "; ".join(f"{times:,} × {error}" for error, times in self.errors.most_common(3))
        return [f"{count(failed, 'trial')} failed, and will be retried when the run is resumed: {causes}"]

    def _unread_parts(self) -> list[str]:
        if not self.unread_parts:
            return []
        parts = "; ".join(f"{times:,} × {part}" for part, times in self.unread_parts.most_common(3))
        return [f"Part of {count(self.unread_parts.total(), 'reply', 'replies')} was not understood: {parts}."]

    def _truncations(self) -> list[str]:
        truncated = self.outcomes["truncated"]
        if not truncated:
            return []
        return [f"{count(truncated, 'trial')} hit the output limit before any call. Raise {flag('max_tokens')}."]

    def _cut_prompts(self) -> list[str]:
        cut = self.replies["cut_prompts"]
        if not cut:
            return []
        return [
            f"For {count(cut, 'reply', 'replies')} the server counted under half the prompt tokens that we sent, "
            "so it may have cut the prompt. Lost tools look like position bias: raise its context length."
        ]

    def _other_models(self) -> list[str]:
        requested = self.requested.partition(":")[2] or self.requested
        answered_by = Counter(self.replies["answered_by"])
        if len(answered_by) <= 1 and all(same_model(requested, name) for name in answered_by):
            return []
        names = ", ".join(f"{name} ({times:,})" for name, times in answered_by.most_common(5))
        return [f"The model requested was {requested}, but the replies came from {names}."]


def describe_outcomes(outcomes: Mapping[Outcome, int]) -> str:
    seen = [f"{number:,} {outcome}" for outcome, number in outcomes.items() if number]
    return f"Outcomes: {', '.join(seen) or 'none'}."


def describe_replies(summary: RunSummary, sampled: bool = True) -> list[str]:
    replies = summary["replies"]
    outcomes = describe_outcomes(summary["outcomes"])
    if not (sampled and replies["total"]):
        return [outcomes]

    oddities = (
        f"Of {count(replies['total'], 'reply', 'replies')}, {replies['several_calls']:,} held several calls, "
        f"{replies['text_calls']:,} wrote the call as text and {replies['invalid_arguments']:,} had invalid arguments."
    )
    sentences = [outcomes, oddities, describe_spending(summary)]
    if replies["batched"]:
        sentences.append(f"{count(replies['batched'], 'reply', 'replies')} came in batches, at the batch price.")
    return sentences


def describe_spending(spending: Spending) -> str:
    usage = spending["usage"]
    if usage["input_tokens"] is None:
        tokens = "not reported"
    else:
        tokens = f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out"

    cost = spending["cost_usd"]
    price = "unknown, as not every reply had a price when it came" if cost is None else f"${cost:,.4f}"
    return f"Tokens: {tokens}. Cost: {price}."


def why_incomplete(stopped: str | None) -> list[str]:
    return [f"The run is incomplete, because {stopped}."] if stopped else []


def held_beyond(number: int, item: str) -> list[str]:
    """For a report that covers only what the latest command asked."""
    return [f"The folder also holds {count(number, item)} that the latest command did not ask for."] if number else []


def same_model(requested: str, answered: str) -> bool:
    """An alias may resolve to a dated snapshot of itself."""
    answered = answered.removeprefix("models/")
    if requested.removeprefix("models/") == answered:
        return True
    return requested.removesuffix("-latest") == _SNAPSHOT.sub("", answered)
