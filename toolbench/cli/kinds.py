"""The kinds of run that `toolbias report` scores again with their own scorer. A new benchmark is a new row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from toolbench.agents.score import AgentScorer
from toolbench.bias.retrieval.score import RetrievalScorer
from toolbench.bias.score import AuditScorer
from toolbench.cli.flags.board import BoardFlags, accuracy_gate
from toolbench.confusion.score import ConfusionScorer
from toolbench.cost.run import CostScorer
from toolbench.explain.score import ExplainScorer
from toolbench.runner.benchmark import Result, Scorer


@dataclass(frozen=True)
class ScoringFlags:
    """What the command was given, for a scorer to take from."""

    margin: float
    board: BoardFlags
    audits: Sequence[Path]  # the sources that are of another kind


@dataclass(frozen=True)
class ReportKind(Generic[Result]):
    scorer: Callable[[ScoringFlags], Scorer[Result]]
    takes: tuple[str, ...] = ()  # which it takes of margin, csv, board and audits
    compares: bool = True  # whether its scorer takes several runs. If not, they are compared as recorded picks
    gate: Callable[[Result], int] | None = None


KINDS: dict[str, ReportKind[Any]] = {
    "bias": ReportKind(lambda given: AuditScorer(given.margin), takes=("margin", "csv"), compares=False),
    "retrieval": ReportKind(lambda given: RetrievalScorer(given.margin), takes=("margin",), compares=False),
    "explain": ReportKind(lambda given: ExplainScorer(given.margin), takes=("margin",), compares=False),
    "agent": ReportKind(lambda _: AgentScorer()),
    "confusion": ReportKind(lambda _: ConfusionScorer()),
    "cost": ReportKind(
        lambda given: CostScorer(rules=given.board.rules(given.audits)), takes=("board", "audits"), gate=accuracy_gate
    ),
}


def leading_kind(kinds: Mapping[Path, str | None], is_lone_run: bool) -> str | None:
    """The kind whose scorer reports these sources, or None if they are to be compared as recorded picks."""
    for kind in kinds.values():
        if kind in KINDS and (is_lone_run or KINDS[kind].compares):
            return kind
    return None
