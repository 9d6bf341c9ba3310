"""A cap on what a run may spend."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolbench.core.errors import Argument, InputError, RequestError, flag
from toolbench.core.store import Run, TrialLog, is_run
from toolbench.core.types import Case, Reply, Usage
from toolbench.models.base import Model
from toolbench.models.prices import Price, Pricing
from toolbench.runner.open_batches import open_batches_under
from toolbench.runner.unstored import Unstored, unstored_under

_UNLIMITED_REPLY = 256  # tokens set aside, at first, for a reply that has no output limit


@dataclass
class Purse:
    """What the budgets of one run's models share."""

    cap: float
    spent: float
    unstored: Unstored | None = None  # None where there is no folder yet
    held: list[float] = field(default_factory=list)
    changed: threading.Condition = field(default_factory=threading.Condition)

    def can_hold(self, dollars: float) -> bool:
        return self.spent + sum(self.held) + dollars <= self.cap

    def note_unstored(self, *dollars: float) -> None:
        if self.unstored:
            self.unstored.change(*dollars)


class Budget:
    """Money is set aside before a request goes out, so that concurrent requests cannot pass the cap together.

    It is noted in the run's folder until its trial is stored, so that a kill cannot pass the cap either.
    A model that `stores_at_once` keeps each reply in a folder of its own, as soon as it comes.
    """

    def __init__(self, purse: Purse, model: Model, pricing: Pricing, *, stores_at_once: bool = False) -> None:
        if pricing.cost(Usage()) is None:
            cause = f" needs a price, and none is known for {model.name}; give "
            raise InputError(Argument("max_cost"), cause, Argument("price", "IN,OUT"))
        self._purse = purse
        self._model = model
        self._pricing = pricing
        self._stores_at_once = stores_at_once
        self._largest: Usage | None = None  # the most that any reply has reported
        self._dearest = 0.0

    def reserve(self, case: Case) -> float:
        """Waits until the request is sure to fit under the cap. Raises RequestError if it never will."""
        prompt_tokens = self._model.count_tokens(case)
        purse = self._purse
        with purse.changed:
            while True:
                need = self._most_cost(prompt_tokens, case.cache_prefix)
                # Until one reply has shown how the provider counts, requests go one at a time.
                has_turn = self._largest is not None or not purse.held
                if has_turn and purse.can_hold(need):
                    purse.note_unstored(need)
                    purse.held.append(need)
                    return need
                if not purse.held:
                    raise RequestError(
                        f"{flag('max_cost')} {purse.cap:g} is reached: ${purse.spent:.4f} is spent, "
                        f"and the next request could cost ${need:.4f}",
                        "stop",
                    )
                purse.changed.wait()

    def settle(self, reserved: float, reply: Reply | None, *, timed_out: bool = False) -> None:
        """A request that timed out may still be charged for, so all that was set aside for it counts as spent."""
        purse = self._purse
        with purse.changed:
            purse.held.remove(reserved)
            purse.changed.notify_all()
            if timed_out:
                purse.spent += reserved
                return

            cost = self._pay_for(reply) if reply else 0.0
            purse.note_unstored(-reserved, 0.0 if self._stores_at_once else cost)

    def stored(self, replies: Iterable[Reply]) -> None:
        """These are in the folder's trials now."""
        self._purse.note_unstored(*(-charge(reply, self._model, self._pricing) for reply in replies))

    def _most_cost(self, prompt_tokens: int, is_marked: bool) -> float:
        largest = self._largest or Usage()
        input_tokens = max(prompt_tokens, largest.input_tokens)
        output_tokens = self._model.max_tokens or max(_UNLIMITED_REPLY, 2 * largest.output_tokens)
        written = input_tokens if is_marked else 0
        cost = self._pricing.cost(Usage(input_tokens, output_tokens, cache_write_tokens=written)) or 0
        return max(cost, self._dearest)

    def _pay_for(self, reply: Reply) -> float:
        cost = charge(reply, self._model, self._pricing)
        self._purse.spent += cost
        self._dearest = max(self._dearest, cost)

        usage = reply.usage or Usage()
        largest = self._largest or Usage()
        self._largest = Usage(
            input_tokens=max(largest.input_tokens, usage.input_tokens),
            output_tokens=max(largest.output_tokens, usage.output_tokens),
        )
        return cost


def spent_under(root: Path, model: Model, price: Price | None, but: Path | None = None) -> float:
    """What the served runs under `root` count for against a cap. Replies of unknown cost are priced as `model`'s."""
    pricing = Pricing(model.name, price)
    logs = [log for log in root.rglob("trials.jsonl") if but not in log.parents]
    served = [log for log in logs if not _is_local(log.parent)]
    stored = sum(charge(reply, model, pricing) for reply in _replies_in(served))
    in_batches = sum(batch.set_aside(pricing) for batch in open_batches_under(root, but))
    return stored + in_batches + unstored_under(root, but=but)


def _replies_in(logs: Iterable[Path]) -> Iterator[Reply]:
    for log in logs:
        for trial in TrialLog(log).history():
            yield from trial.replies


def _is_local(folder: Path) -> bool:
    if not is_run(folder):
        return False
    model = Run(folder).identity.get("model") or {}
    return bool(model.get("name", "").startswith("hf:"))


def cost_under(root: Path) -> float | None:
    """What the runs under `root` have cost, if every reply's cost is known."""
    replies = _replies_in(root.rglob("trials.jsonl"))
    return total_cost([reply.cost_usd for reply in replies])


def total_cost(costs: Sequence[float | None]) -> float | None:
    """None if any is unknown."""
    known = [cost for cost in costs if cost is not None]
    return sum(known) if len(known) == len(costs) else None


def charge(reply: Reply, model: Model, pricing: Pricing) -> float:
    """What a reply counts for against the cap: its cost, or where that is unknown, a generous estimate."""
    if reply.cost_usd is not None:
        return reply.cost_usd
    estimate = Usage(reply.sent_tokens, model.max_tokens or _UNLIMITED_REPLY)
    pricing = pricing.in_batch() if reply.batch else pricing
    return pricing.cost(reply.usage or estimate) or 0.0
