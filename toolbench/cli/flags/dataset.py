"""The flags that make a confusion dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter
from cyclopts.validators import Number

from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.values import Fraction
from toolbench.confusion.dataset import Dataset
from toolbench.confusion.dataset_file import read_dataset
from toolbench.confusion.domain import BUNDLED, FULL_GROUPS, load_domain
from toolbench.confusion.generation import DatasetMix, generate

_MOST_ROWS = 250_000


@Parameter(name="*", group=Group("Dataset", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class DatasetFlags:
    rows: Annotated[int, Parameter(validator=Number(gte=1, lte=_MOST_ROWS))] = DatasetMix.rows
    "The size of the whole dataset."
    candidates: Annotated[int, Parameter(validator=Number(gte=2))] = DatasetMix.candidates
    "The tools on offer in each row."
    in_group: Fraction = DatasetMix.in_group
    "The share of distractors from the right tool's group, where that is large enough."

    def load(self, source: Path | None, seed: int) -> Dataset:
        """From a saved dataset, a domain folder, or the bundled domain."""
        if source and source != FULL_GROUPS and not source.is_dir():
            dataset = read_dataset(source)
            refuse_given(f"is for a domain, and {source} is a finished dataset", self)
            return dataset

        domain = load_domain(source or BUNDLED)
        mix = DatasetMix(self.rows, self.candidates, self.in_group, seed)
        return generate(domain, mix)
