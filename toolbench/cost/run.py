"""Running one configuration, a model at one effort, on a set of tasks."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from toolbench.core.store import Run
from toolbench.core.types import Case, Json, Reply
from toolbench.cost.checks import doubts
from toolbench.cost.tasks import CallTaskSet
from toolbench.models.base import BatchModel, Model
from toolbench.models.prices import Price, Pricing
from toolbench.runner.forecast import Forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner


@dataclass(frozen=True)
class Configuration:
    label: str
    model: Model
    price: Price | None = None
    hourly_rate: float | None = None  # for a model that has no price by the token

    @property
    def is_capped(self) -> bool:
        """Whether --max-cost applies. It counts tokens, and not hours."""
        return self.hourly_rate is None and not isinstance(self.model, BatchModel)

    def cost(self, reply: Reply, run: Run) -> float | None:
        if self.hourly_rate is not None:
            return None if reply.busy_seconds is None else reply.busy_seconds * self.hourly_rate / 3600
        if reply.cost_usd is not None and not any(session.get("own_price") for session in run.sessions):
            return reply.cost_usd  # as published when it was asked
        return self._pricing(run).cost(reply.usage, reply.model) if reply.usage else None

    def rates(self, answered_by: str, run: Run) -> Json | None:
        if self.hourly_rate is not None:
            return {"source": "given", "hourly": self.hourly_rate}
        return self._pricing(run).rates(answered_by)

    def _pricing(self, run: Run) -> Pricing:
        return Pricing(self.model.name, self.price, datetime.fromisoformat(run.sessions[0]["started"]))


@dataclass(frozen=True)
class ConfigurationJob:
    configuration: Configuration
    tasks: CallTaskSet
    repeats: int
    seed: int
    folder: Path

    @property
    def identity(self) -> Json:
        return {"kind": "cost", "model": self.configuration.model.identity, "seed": self.seed}

    def forecast(self, options: RunOptions) -> Forecast:
        return self._assignment(options).forecast(self._cases())

    def check(self, options: RunOptions) -> None:
        """Refuse a missing key or price now, and not once other work is paid for."""
        Runner(self.configuration.model, self._assignment(options).options).check()

    def run(self, options: RunOptions) -> str | None:
        """Run what the folder lacks, and price every reply afresh. Gives the reason, if it stopped early."""
        configuration, cases = self.configuration, self._cases()
        with self._assignment(options).open(own_price=bool(configuration.price)) as (run, runner):
            keys = {case.key for case in cases}
            runner.run(runner.pending(cases), run.trials.append, label=configuration.label)
            replies = {trial.key: trial.replies[0] for trial in run.trials if trial.key in keys and trial.replies}
            run.save_plan(
                {
                    "label": configuration.label,
                    "tasks": self.tasks.to_json(),
                    "repeats": self.repeats,
                    "costs": {key: configuration.cost(reply, run) for key, reply in replies.items()},
                    "prices": {
                        name: configuration.rates(name, run) for name in {reply.model for reply in replies.values()}
                    },
                    "notes": configuration.model.notes(self.tasks.tools),
                    "doubts": list(doubts(self.tasks)),
                    "stopped": runner.stopped,
                }
            )
        return runner.stopped

    def _assignment(self, options: RunOptions) -> Job:
        cap = options.max_cost if self.configuration.is_capped else None
        priced = replace(options, price=self.configuration.price, max_cost=cap)
        return Job(self.configuration.model, self.folder, self.identity, priced)

    def _cases(self) -> list[Case]:
        return [self.tasks.case(task, repeat, self.seed) for repeat in range(self.repeats) for task in self.tasks.tasks]
