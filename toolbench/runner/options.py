"""How fast and how dearly a run may go."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from toolbench.models.base import Model
from toolbench.models.prices import Price
from toolbench.runner.budget import spent_under

DEFAULT_CONCURRENCY = 8


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How fast and how dearly a run may go. None of it changes a reply."""

    concurrency: int = DEFAULT_CONCURRENCY
    price: Price | None = None
    max_cost: float | None = None
    progress: bool = True
    batch: bool = False

    def left_after(self, root: Path, model: Model, but: Path | None = None) -> Self:
        """With what the runs under `root`, apart from those under `but`, leave of the cap."""
        if self.max_cost is None:
            return self
        spent = spent_under(root, model, self.price, but)
        return replace(self, max_cost=max(self.max_cost - spent, 0))
