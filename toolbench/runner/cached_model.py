"""Asking a model for text, through the runner and the store, so that no prompt is paid for twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from toolbench.core.digests import digest
from toolbench.core.types import Case, Message, Reply
from toolbench.models.base import BatchModel, Model, folder_name
from toolbench.runner.forecast import Forecast, forecast
from toolbench.runner.old_job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

T = TypeVar("T")

_TRIES = 3
_TYPICAL_LIST = 150  # tokens in a reply that lists queries or values


class DryRun(Exception):
    """Raised in place of the first requests. What would follow them depends on their replies."""

    def __init__(self, forecast: Forecast) -> None:
        self.forecast = forecast


def question(messages: Sequence[Message], *draw: object) -> Case:
    """A prompt without tools. With another `draw`, the same prompt gets a reply of its own."""
    return Case(digest([(message.role, message.content) for message in messages], draw)[:24], tuple(messages), ())


@dataclass(frozen=True)
class CachedModel:
    """Each model's replies are a run of their own under `root`."""

    model: Model
    root: Path
    options: RunOptions
    dry_run: bool = False

    @classmethod
    def beside(cls, judge: Model, run: Path, options: RunOptions) -> Self:
        """For a run's judge, with what the run has left of the cap. A local one costs nothing."""
        root = run / "judge"
        left = (
            replace(options, max_cost=None) if isinstance(judge, BatchModel) else options.left_after(run, judge, root)
        )
        return cls(judge, root, left)

    def check(self) -> None:
        """Refuse a missing key or price now, and not once other work is paid for."""
        Runner(self.model, self.options).check()

    def ask(self, cases: Sequence[Case], label: str) -> list[Reply]:
        """A reply to each case. Raises IncompleteError if a request fails for good."""
        identity = {"kind": "text", "model": self.model.identity}
        assignment = Job(self.model, self.root / folder_name(self.model, identity), identity, self.options)
        if self.dry_run and (pending := assignment.pending({case.key: case for case in cases}.values())):
            raise DryRun(forecast(self.model, pending, self.options.price, _TYPICAL_LIST))
        trials = assignment.complete(cases, label)
        return [trials[case.key].replies[0] for case in cases]

    def ask_readable(
        self, prompts: Sequence[tuple[str, int]], read: Callable[[Reply], T | None], label: str
    ) -> list[T | None]:
        """What `read` makes of the reply to each prompt and draw. One that it cannot read is asked for twice more."""
        found: list[T | None] = [None] * len(prompts)
        for attempt in range(_TRIES):
            left = [number for number, value in enumerate(found) if value is None]
            cases = [question([Message("user", prompts[number][0])], prompts[number][1], attempt) for number in left]
            for number, reply in zip(left, self.ask(cases, label), strict=True):
                found[number] = read(reply)
        return found
