"""The flags that say how fast and how dearly a run may go."""

from dataclasses import dataclass

from cyclopts import Group, Parameter

from toolbench.cli.flags.values import Concurrency, NotNegative, Switch
from toolbench.core.errors import InputError
from toolbench.models.prices import Price
from toolbench.runner.options import DEFAULT_CONCURRENCY, RunOptions


@Parameter(name="*", group=Group("Run", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    concurrency: Concurrency = DEFAULT_CONCURRENCY
    "The most requests in flight, or replies that a local model samples together."
    price: str | None = None
    "IN,OUT or IN,OUT,CACHED in US dollars per million tokens, in place of the published price."
    max_cost: NotNegative | None = None
    "Stop before the run folder's total cost passes this many US dollars."
    batch: Switch = False
    """openai: and anthropic: models: submit the requests as batches, at half price, and leave. Repeat the command to
    collect them."""
    dry_run: Switch = False
    "Show the requests, tokens and estimated cost, and send nothing."

    def options(self, *, may_batch: bool = False) -> RunOptions:
        if self.batch and not may_batch:
            raise InputError(
                "--batch is for audit, sweep, explain, mitigate, confusion, cost and the perturbations, "
                "whose requests are known in advance"
            )
        price = None if self.price is None else Price.parse(self.price)
        return RunOptions(concurrency=self.concurrency, price=price, max_cost=self.max_cost, batch=self.batch)
