"""A new default is for new folders only. A folder that the first release made keeps that release's defaults."""

from dataclasses import dataclass, field
from pathlib import Path

from toolbench.bias.bundled import Edition
from toolbench.bias.orderings import DEFAULT_ORDERING, EvenOrdering
from toolbench.core.store import has_first_defaults, runs_under
from toolbench.mitigation.result import Fix
from toolbench.models.base import DEFAULT_MODEL, FIRST_DEFAULT_MODEL, Scoring

RUNS = Path("runs")


class NotRepeated(Exception):
    """Under the first release's defaults the command has no folder, so it is a new one."""


@dataclass
class FolderSearch:
    """For the folder that the first release gave a command without --out."""

    has_found: bool = False


@dataclass(frozen=True)
class Defaults:
    model: str
    scoring: Scoring
    ordering: EvenOrdering
    edition: Edition  # of the bundled benchmark
    quick_clusters: int | None  # how many of the bundled clusters a quick audit covers
    fixes: tuple[Fix, ...]  # the methods that mitigate tries
    ascii_names: bool = False  # for every model, and not only for those that need them
    search: FolderSearch | None = field(default=None, compare=False)

    def folder(self, out: Path | None, name: str) -> Path:
        """`out`, or else the folder of this name under runs/."""
        if out:
            return out

        folder = RUNS / name
        if self.search and not self.search.has_found:
            is_new = any(runs_under(folder)) and not has_first_defaults(folder)
            if is_new or not folder.exists():
                raise NotRepeated
            self.search.has_found = True
        return folder


CURRENT = Defaults(
    DEFAULT_MODEL, "whole", DEFAULT_ORDERING, "second", quick_clusters=4, fixes=("merge", "filter", "rotate")
)
FIRST = Defaults(
    FIRST_DEFAULT_MODEL, "masked", "cycle", "first", quick_clusters=None, fixes=("filter", "rotate"), ascii_names=True
)


def defaults_of(*folders: Path | None) -> Defaults:
    """For a command that writes to, or builds on, these folders."""
    is_old = any(has_first_defaults(folder) for folder in folders if folder)
    return FIRST if is_old else CURRENT
