"""Asking a model for text, through the runner and the store, so that no prompt is paid for twice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from toolbench.core.digests import digest
from toolbench.core.types import Case, Message, Reply
from toolbench.models.base import BatchModel, Model, folder_name, model_identity
from toolbench.runner.forecast import Forecast
from toolbench.runner.job import Job
from toolbench.runner.options import RunOptions
from toolbench.runner.runner import Runner

T = TypeVar("T")

_TRIES = 3
_KEY_LENGTH = 24


class DryRun(Exception):
    """Raised in place of the first requests. What would follow them depends on their replies."""

    def __init__(self, forecast: Forecast) -> None:
        self.forecast = forecast


def question(messages: Sequence[Message], *draw: object) -> Case:
    """A prompt without tools. With another `draw`, the same prompt gets a reply of its own."""
    turns = [(message.role, message.content) for message in messages]
    key = digest(turns, draw)[:_KEY_LENGTH]
    return Case(key, tuple(messages), tools=())


class _TextJob(Job):
    typical_reply = 150  # a list of queries or values


@dataclass(frozen=True)
class CachedModel:
    """Each model's replies are a run of their own under `root`."""

    model: Model
    root: Path
    options: RunOptions
    dry_run: bool = False

    def __post_init__(self) -> None:
        # What is asked next depends on these replies, so beside a run in batches they are still asked directly.
        object.__setattr__(self, "options", replace(self.options, batch=False))

    @classmethod
    def beside(cls, judge: Model, run: Path, options: RunOptions) -> Self:
        """For a run's judge, with what the run has left of the cap. A local one costs nothing."""
        root = run / "judge"
        if isinstance(judge, BatchModel):
            return cls(judge, root, replace(options, max_cost=None))
        return cls(judge, root, options.left_after(run, judge, but=root))

    def check(self) -> None:
        """Refuse a missing key or price now, and not once other work is paid for."""
        Runner(self.model, self.options).check()

    def ask(self, cases: Sequence[Case], label: str) -> list[Reply]:
        """A reply to each case. Raises IncompleteError if a request fails for good."""
        identity = {"kind": "text", "model": model_identity(self.model)}
        folder = self.root / folder_name(self.model, identity)
        distinct = {case.key: case for case in cases}
        job = _TextJob(self.model, folder, identity, distinct.values(), label)
        if self.dry_run and job.pending():
            raise DryRun(job.forecast(self.options))

        trials = job.complete(self.options)
        return [trials[case.key].replies[0] for case in cases]

    def ask_readable(
        self, prompts: Sequence[tuple[str, int]], read: Callable[[Reply], T | None], label: str
    ) -> list[T | None]:
        """What `read` makes of the reply to each prompt and draw. One that it cannot read is asked for twice more."""
        found: list[T | None] = [None for _ in prompts]
        for attempt in range(_TRIES):
            unread = {
                number: question([Message("user", prompt)], draw, attempt)
                for number, (prompt, draw) in enumerate(prompts)
                if found[number] is None
            }
            replies = self.ask(list(unread.values()), label)
            for number, reply in zip(unread, replies, strict=True):
                found[number] = read(reply)
        return found
