"""A cap on what a run may spend."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from toolbench.core.errors import InputError, RequestError
from toolbench.core.store import Run, TrialLog
from toolbench.core.types import Case, Reply, Usage
from toolbench.models.base import Model
from toolbench.models.prices import Price, Pricing

_UNLIMITED_REPLY = 256  # tokens set aside, at first, for a reply that has no output limit


@dataclass
class Purse:
    """What the budgets of one run's models share."""

    cap: float
    spent: float
    held: list[float] = field(default_factory=list)
    changed: threading.Condition = field(default_factory=threading.Condition)


class Budget:
    """Money is set aside before a request goes out, so that concurrent requests cannot pass the cap together."""

    def __init__(self, purse: Purse, model: Model, pricing: Pricing) -> None:
        if pricing.cost(Usage()) is None:
            raise InputError(f"--max-cost needs a price, and none is known for {model.name}; give --price IN,OUT")
        self._purse, self._model, self._pricing = purse, model, pricing
        self._seen: Usage | None = None  # the most that any reply has reported
        self._dearest = 0.0

    def reserve(self, case: Case) -> float:
        prompt, purse = self._model.count_tokens(case), self._purse
        with purse.changed:
            while True:
                seen = self._seen or Usage()
                output = self._model.max_tokens or max(_UNLIMITED_REPLY, 2 * seen.output_tokens)
                need = max(self._pricing.cost(Usage(max(prompt, seen.input_tokens), output)) or 0, self._dearest)
                # Until one reply has shown how the provider counts, requests go one at a time.
                if purse.spent + sum(purse.held) + need <= purse.cap and (self._seen or not purse.held):
                    purse.held.append(need)
                    return need
                if not purse.held:
                    raise RequestError(
                        f"--max-cost {purse.cap:g} is reached: ${purse.spent:.4f} is spent, "
                        f"and the next request could cost ${need:.4f}",
                        "stop",
                    )
                purse.changed.wait()

    def settle(self, reserved: float, reply: Reply | None) -> None:
        purse = self._purse
        with purse.changed:
            purse.held.remove(reserved)
            if reply:
                cost = charge(reply, self._model, self._pricing)
                purse.spent, self._dearest = purse.spent + cost, max(self._dearest, cost)
                usage, seen = reply.usage or Usage(), self._seen or Usage()
                self._seen = Usage(
                    max(seen.input_tokens, usage.input_tokens), max(seen.output_tokens, usage.output_tokens)
                )
            purse.changed.notify_all()


def spent_under(root: Path, model: Model, price: Price | None, but: Path | None = None) -> float:
    """What the served runs under `root` count for against a cap. Replies of unknown cost are priced as `model`'s."""
    pricing = Pricing(model.name, price)
    logs = (log for log in root.rglob("trials.jsonl") if but not in log.parents and not _is_local(log.parent))
    return sum(
        charge(reply, model, pricing) for log in logs for trial in TrialLog(log).history() for reply in trial.replies
    )


def _is_local(folder: Path) -> bool:
    model = Run(folder).identity.get("model") if (folder / "manifest.json").exists() else None
    return bool(model and model["name"].startswith("hf:"))


def cost_under(root: Path) -> float | None:
    """What the runs under `root` have cost, if every reply's cost is known."""
    logs = map(TrialLog, root.rglob("trials.jsonl"))
    costs = [reply.cost_usd for log in logs for trial in log.history() for reply in trial.replies]
    return None if None in costs else sum(filter(None, costs))


def charge(reply: Reply, model: Model, pricing: Pricing) -> float:
    """What a reply counts for against the cap: its cost, or where that is unknown, a generous estimate."""
    if reply.cost_usd is not None:
        return reply.cost_usd
    return pricing.cost(reply.usage or Usage(reply.sent_tokens, model.max_tokens or _UNLIMITED_REPLY)) or 0.0
