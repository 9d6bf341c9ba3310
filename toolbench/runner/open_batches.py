"""The batches that a run has sent, or was about to, and has not collected."""

import gzip
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from toolbench.core.errors import InputError
from toolbench.core.files import read_json, replacing, validate, write_json
from toolbench.core.store import BATCHES
from toolbench.core.types import Case, Usage
from toolbench.models.prices import Pricing


@dataclass(kw_only=True)
class BatchRecord:
    format: Literal[1] = 1
    label: str  # our own name for it, with which the id of each of its requests begins
    id: str | None = None  # the provider's; None until we know that it was accepted
    location: str
    sent: float  # by our clock
    newest_before: tuple[str, float] | None  # the id and time of the account's newest batch, just before it was sent
    tokens: int  # that it takes of the provider's queue
    most: Usage  # what one of its requests could use, on average
    usd: float | None  # what all of it could cost; None if there was no price
    was_short: bool = False  # whether its results have once been fewer than the provider counted
    keys: list[str]


@dataclass(frozen=True)
class OpenBatch:
    """Its cases are kept beside its record, so that any later command can collect it, whatever that one asks."""

    folder: Path  # of the run
    record: BatchRecord

    @property
    def path(self) -> Path:
        return self.folder / BATCHES / f"{self.record.label}.json"

    def begin(self, cases: Sequence[Case]) -> None:
        with replacing(self._cases_path) as draft, gzip.open(draft, "wt", compresslevel=1) as file:
            file.writelines(json.dumps(asdict(case)) + "\n" for case in cases)
        sync(self._cases_path)
        self.save()

    def save(self) -> None:
        write_json(self.path, asdict(self.record))
        sync(self.path)

    def close(self) -> None:
        self.path.unlink()
        self._cases_path.unlink(missing_ok=True)

    def cases(self) -> dict[str, Case]:
        """By the ids of their requests."""
        try:
            with gzip.open(self._cases_path, "rt") as file:
                cases = [validate(Case, json.loads(line), self._cases_path) for line in file]
        except (OSError, EOFError, ValueError) as error:
            cause = f"{self._cases_path}: missing or damaged, so batch {self.record.id} cannot be collected"
            raise InputError(f"{cause}; to give it up, delete {self.path}") from error
        return {request_id(self.record.label, number): case for number, case in enumerate(cases)}

    def set_aside(self, pricing: Pricing) -> float:
        """What it counts for against a cap. `pricing` is for one that was sent without a price."""
        if self.record.usd is not None:
            return self.record.usd
        each = pricing.in_batch().cost(self.record.most) or 0.0
        return each * len(self.record.keys)

    @property
    def _cases_path(self) -> Path:
        return self.path.with_suffix(".cases.gz")


def request_id(label: str, number: int) -> str:
    """A case's key may be too long, or have characters that a provider forbids."""
    return f"{label}-{number}"


def open_batches(folder: Path) -> list[OpenBatch]:
    """Those of this run, oldest first."""
    batches = _read(folder.glob(f"{BATCHES}/*.json"))
    return sorted(batches, key=lambda batch: batch.record.sent)


def open_batches_under(root: Path, but: Path | None = None) -> list[OpenBatch]:
    paths = root.rglob(f"{BATCHES}/*.json")
    return _read(path for path in paths if but not in path.parents and (path.parents[1] / "manifest.json").exists())


def keys_in_batches(folder: Path) -> set[str]:
    return {key for batch in open_batches(folder) for key in batch.record.keys}


def sync(path: Path) -> None:
    """So that a power cut does not undo what the next step relies on."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def _read(paths: Iterable[Path]) -> list[OpenBatch]:
    return [OpenBatch(path.parents[1], validate(BatchRecord, read_json(path), path)) for path in paths]
