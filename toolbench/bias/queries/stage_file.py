"""cluster_queries.json: the queries of each cluster, by the cluster's number."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, PositiveInt

from toolbench.bias.clusters import Text
from toolbench.catalogue.groups import Group
from toolbench.catalogue.stage_record import StageRecord
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import read_json, validate, write_json


class _ClusterQueriesRecord(StageRecord):
    cluster_id: int  # counted from 1
    queries: list[Text]
    # The study's own file has none of these, and the first release's lacks the last.
    endpoints: list[str] | None = None  # the ids of those that the queries were written for
    written_by: list[str] = Field(default_factory=list)
    queries_by: dict[str, PositiveInt] = Field(default_factory=dict)  # how many each writer added


class ClusterQueries:
    """A cluster is given by its index in `groups`."""

    def __init__(self, groups: Sequence[Group], value: object, source: object, without: Collection[int] = ()) -> None:
        self._groups = groups
        self._records: dict[int, _ClusterQueriesRecord] = {}

        listed = [value] if isinstance(value, dict) else value
        for record in validate(list[_ClusterQueriesRecord], listed, source):
            if record.cluster_id - 1 not in without:
                self._add(record, source)

    @classmethod
    def read(cls, path: Path, groups: Sequence[Group], without: Collection[int] = ()) -> Self:
        """What the file holds, if it exists, less the queries of the clusters with these indices."""
        value = read_json(path) if path.exists() else []
        return cls(groups, value, path, without)

    def of(self, index: int) -> list[str]:
        record = self._records.get(index)
        return record.queries if record else []

    def by_group(self) -> list[tuple[Group, list[str]]]:
        return [(group, self.of(index)) for index, group in enumerate(self._groups)]

    def credit(self, only: Collection[int] = ()) -> str | None:
        """A sentence on who wrote the queries of these clusters, or of all."""
        total = 0
        counted = Counter[str]()
        at_most = Counter[str]()
        for index, record in self._records.items():
            if only and index not in only:
                continue

            total += len(record.queries)
            is_as_counted = sum(record.queries_by.values()) <= len(record.queries)
            numbers = Counter(record.queries_by if is_as_counted else {})
            counted.update(numbers)
            if uncounted := [writer for writer in record.written_by if writer not in numbers]:
                at_most[" and ".join(uncounted)] += len(record.queries) - numbers.total()
        return _credit(total, counted, at_most)

    def extend(self, index: int, queries: list[str], writer: str) -> None:
        """`queries` are the cluster's old ones, then any that `writer` added."""
        if queries == self.of(index):
            return

        old = self._records.get(index)
        earlier_writers = old.written_by if old else []
        numbers = Counter(old.queries_by if old else {})
        numbers[writer] += len(queries) - len(self.of(index))
        self._records[index] = _ClusterQueriesRecord(
            cluster_id=index + 1,
            queries=queries,
            endpoints=self._member_ids(index),
            written_by=list(dict.fromkeys([*earlier_writers, writer])),
            queries_by=numbers,
        )

    def write(self, path: Path) -> None:
        records = [self._records[index] for index in sorted(self._records)]
        write_json(path, [record.model_dump(exclude_none=True) for record in records])

    def _add(self, record: _ClusterQueriesRecord, source: object) -> None:
        index = record.cluster_id - 1
        place = f"{source}: cluster {record.cluster_id}"
        if not 0 <= index < len(self._groups):
            raise InputError(f"{place} is not among the {len(self._groups)} of the cluster file")
        if index in self._records:
            raise InputError(f"{place} is listed twice")
        if record.endpoints and set(record.endpoints).isdisjoint(self._member_ids(index)):
            raise InputError(
                f"{place} has changed since its queries were written; write new ones with ", Argument("replace")
            )
        self._records[index] = record

    def _member_ids(self, index: int) -> list[str]:
        return [member.id for member in self._groups[index].members]


def credit_to(writers: str) -> str:
    return f"The queries came from {writers}."


def _credit(total: int, counted: Counter[str], at_most: Counter[str]) -> str | None:
    if not (counted or at_most):
        return None
    if list(counted.values()) == [total] or at_most.total() == total:
        return credit_to(" and ".join(counted or at_most))

    parts = [f"{number:,} came from {writer}" for writer, number in counted.items()]
    parts += [f"up to {number:,} came from {writer}" for writer, number in at_most.items() if number]
    rest = " The query file does not say who wrote the rest." if counted.total() < total else ""
    return f"Of the {total:,} queries, {'; '.join(parts)}.{rest}"
