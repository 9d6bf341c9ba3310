"""Asking an audit's cases from one look to the next, until its rule is met."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from toolbench.bias.design import Design
from toolbench.bias.manifest import AuditSession
from toolbench.bias.schedule import LOCAL, Pace
from toolbench.bias.score import tallies
from toolbench.bias.stopping import StopRule
from toolbench.core.store import Run
from toolbench.core.types import Case
from toolbench.runner.runner import Runner

# The looks of the first release, in whole queries a cluster.
_FIRST_QUERIES = 10
_SERVED_GROWTH = 1.1
_LOCAL_GROWTH = 3.0

_BATCH_GROWTH = 2  # in batches, where each look may take a day

_Mark = Literal["precise_after", "met_after"]


@dataclass(frozen=True)
class EarlyStop:
    design: Design
    limit: int | None
    rule: StopRule
    pace: Pace
    in_batches: bool = False

    def ask(self, run: Run, runner: Runner) -> None:
        """The session records the look at which it stopped, if that was before the last."""
        *earlier, _ = run.sessions_as(AuditSession)
        by_whole_queries = not self.rule.until and any(each["precision"] and "until" not in each for each in earlier)
        mark: _Mark = "precise_after" if by_whole_queries else "met_after"
        *looks, (_, everything) = self._whole_queries() if by_whole_queries else self._new_queries_first()
        stopped_at = self._earlier_stop(earlier, mark)

        last_look = 0
        for look, cases in looks:
            is_too_soon = self.in_batches and look < _BATCH_GROWTH * last_look
            if look < stopped_at or is_too_soon or not runner.pending(everything):
                continue
            last_look = look
            runner.run(runner.pending(cases), run.trials.append)
            if runner.stopped:
                return

            # The first release judged by other intervals, and where it stopped nothing more is paid for.
            is_settled = by_whole_queries and look == stopped_at
            if is_settled or self._is_met(run, cases):
                run.record(**{mark: look})
                return
        runner.run(runner.pending(everything), run.trials.append)

    def _new_queries_first(self) -> Iterator[tuple[int, list[Case]]]:
        return self.design.schedule(self.limit).looks(self.pace)

    def _whole_queries(self) -> Iterator[tuple[int, list[Case]]]:
        rounds = self.design.rounds(self.limit)
        growth = _LOCAL_GROWTH if self.pace == LOCAL else _SERVED_GROWTH
        queries = _FIRST_QUERIES
        while queries < len(rounds):
            yield queries, list(chain(*rounds[:queries]))
            queries = int(queries * growth)
        yield len(rounds), list(chain(*rounds))

    def _earlier_stop(self, sessions: Sequence[AuditSession], mark: _Mark) -> int:
        """The look at which the same command stopped before, or else 0."""
        for session in reversed(sessions):
            rule = StopRule(session["precision"], session.get("until"), session.get("margin", self.rule.margin))
            if rule == self.rule and session["limit"] == self.limit and mark in session:
                return session[mark]
        return 0

    def _is_met(self, run: Run, cases: Sequence[Case]) -> bool:
        """By this look's trials, so that an interrupt adds no look, and by all that the report will score."""
        keys = {case.key for case in cases}
        if not self.rule.is_met(tallies(self.design, (trial for trial in run.trials if trial.key in keys))):
            return False
        return self.rule.is_met(tallies(self.design, run.trials))
