"""A configuration is a model at one reasoning effort, with the way in which it is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from toolbench.core.types import Reply
from toolbench.cost.stored import CostSession
from toolbench.models.base import BatchModel, Model
from toolbench.models.prices import Price, PriceRates, Pricing

_SECONDS_AN_HOUR = 3600


@dataclass(frozen=True)
class Configuration:
    label: str
    model: Model
    price: Price | None = None  # in place of the published one
    hourly_rate: float | None = None  # for a model that has no price by the token

    @property
    def is_capped(self) -> bool:
        """Whether a cap on cost applies. It counts tokens, and not hours."""
        return self.hourly_rate is None and not isinstance(self.model, BatchModel)

    def cost(self, reply: Reply, sessions: Sequence[CostSession]) -> float | None:
        """US dollars for a reply of the run that had these sessions."""
        if self.hourly_rate is not None:
            if reply.busy_seconds is None:
                return None
            return reply.busy_seconds * self.hourly_rate / _SECONDS_AN_HOUR

        had_own_price = any(session.get("own_price") for session in sessions)
        if reply.cost_usd is not None and not had_own_price:
            return reply.cost_usd  # as published when it was asked
        if reply.usage is None:
            return None
        return self._pricing(sessions, bool(reply.batch)).cost(reply.usage, reply.model)

    def rates(self, answered_by: str, sessions: Sequence[CostSession], batch: bool = False) -> PriceRates | None:
        if self.hourly_rate is not None:
            return {"source": "given", "hourly": self.hourly_rate}
        return self._pricing(sessions, batch).rates(answered_by)

    def _pricing(self, sessions: Sequence[CostSession], batch: bool) -> Pricing:
        started = datetime.fromisoformat(sessions[0]["started"])
        return Pricing(self.model.name, self.price, started, batch)
