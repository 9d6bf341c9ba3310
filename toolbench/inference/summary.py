"""What happened in a run, whichever benchmark it was for: outcomes, usage, cost and signs of trouble."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolbench.core.text import count
from toolbench.core.types import OUTCOMES, Json, Reply, Trial

_CUT_BELOW = 0.5  # of our estimate; tokenizers and tool renderings differ by less
_SNAPSHOT = re.compile(r"([-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest)|:latest)$")


@dataclass
class Summary:
    requested: str  # provider:name
    outcomes: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    answered_by: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    cost_usd: float = 0.0

    def add(self, trial: Trial) -> None:
        self.outcomes[trial.outcome] += 1
        if trial.error:
            self.errors[trial.error] += 1
        for reply in trial.replies:
            self._add_reply(reply)

    def _add_reply(self, reply: Reply) -> None:
        counts, usage = self.counts, reply.usage
        counts["replies"] += 1
        counts["several_calls"] += len(reply.calls) > 1
        counts["text_calls"] += any(call.from_text for call in reply.calls)
        counts["invalid_arguments"] += any(call.arguments is None for call in reply.calls)
        counts["unpriced"] += reply.cost_usd is None
        self.cost_usd += reply.cost_usd or 0
        if reply.model:
            self.answered_by[reply.model] += 1
        if usage:
            counts["input_tokens"] += usage.input_tokens
            counts["output_tokens"] += usage.output_tokens
            counts["cut_prompts"] += 0 < usage.input_tokens < _CUT_BELOW * reply.sent_tokens
        else:
            counts["uncounted"] += 1

    def to_json(self) -> Json:
        counts = self.counts
        return {
            "outcomes": {outcome: self.outcomes[outcome] for outcome in OUTCOMES},
            "replies": {
                "total": counts["replies"],
                **{key: counts[key] for key in ("several_calls", "text_calls", "invalid_arguments", "cut_prompts")},
                "answered_by": dict(self.answered_by),
            },
            "usage": {key: None if counts["uncounted"] else counts[key] for key in ("input_tokens", "output_tokens")},
            "cost_usd": None if counts["unpriced"] else self.cost_usd,
        }

    def several_calls(self) -> Iterator[str]:
        if several := self.counts["several_calls"]:
            yield (
                f"{several / self.counts['replies']:.1%} of replies ({several:,}) held several calls. Only the first "
                "counts, so a model that calls every tool in list order looks biased by position."
            )

    def warnings(self) -> list[str]:
        """For a benchmark in which only the first call counts."""
        return self.troubles(*self.several_calls())

    def troubles(self, *more: str) -> list[str]:
        counts, found = self.counts, []
        if errors := self.outcomes["error"]:
            causes = "; ".join(f"{times:,} × {error}" for error, times in self.errors.most_common(3))
            found.append(f"{count(errors, 'trial')} failed, and will be retried when the run is resumed: {causes}")
        if truncated := self.outcomes["truncated"]:
            found.append(f"{count(truncated, 'trial')} hit the output limit before any call. Raise --max-tokens.")
        found += more
        if cut := counts["cut_prompts"]:
            found.append(
                f"For {count(cut, 'reply', 'replies')} the server counted under half the prompt tokens that we sent, "
                "so it may have cut the prompt. Lost tools look like position bias: raise its context length."
            )
        requested = self.requested.partition(":")[2]
        others = [name for name in self.answered_by if not same_model(requested, name)]
        if others or len(self.answered_by) > 1:
            names = ", ".join(f"{name} ({times:,})" for name, times in self.answered_by.most_common(5))
            found.append(f"The model requested was {requested}, but the replies came from {names}.")
        return found


def describe_outcomes(outcomes: Json) -> str:
    return f"Outcomes: {', '.join(f'{number:,} {kind}' for kind, number in outcomes.items() if number) or 'none'}."


def describe_replies(summary: Json, sampled: bool = True) -> list[str]:
    """A summary's JSON in words."""
    replies, outcomes = summary["replies"], describe_outcomes(summary["outcomes"])
    if not (sampled and replies["total"]):
        return [outcomes]
    return [
        outcomes,
        f"Of {count(replies['total'], 'reply', 'replies')}, {replies['several_calls']:,} held several calls, "
        f"{replies['text_calls']:,} wrote the call as text and {replies['invalid_arguments']:,} had invalid arguments.",
        describe_spending(summary),
    ]


def describe_spending(summary: Json) -> str:
    usage, cost = summary["usage"], summary["cost_usd"]
    tokens = "not reported" if usage["input_tokens"] is None else "{input_tokens:,} in, {output_tokens:,} out"
    price = "unknown, as not every reply had a price when it came" if cost is None else f"${cost:,.4f}"
    return f"Tokens: {tokens.format(**usage)}. Cost: {price}."


def why_incomplete(stopped: str | None) -> list[str]:
    return [f"The run is incomplete, because {stopped}."] if stopped else []


def held_beyond(number: int, item: str) -> list[str]:
    """For a report that covers only what the latest command asked."""
    return [f"The folder also holds {count(number, item)} that the latest command did not ask for."] if number else []


def same_model(requested: str, answered: str) -> bool:
    """An alias may resolve to a dated snapshot of itself."""
    answered = answered.removeprefix("models/")
    return requested.removeprefix("models/") == answered or requested.removesuffix("-latest") == _SNAPSHOT.sub(
        "", answered
    )
