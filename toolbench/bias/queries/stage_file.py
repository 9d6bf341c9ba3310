"""cluster_queries.json: the queries of each cluster, by the cluster's number."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from toolbench.bias.clusters import Text
from toolbench.catalogue.groups import Group
from toolbench.catalogue.stage_record import StageRecord
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, validate, write_json


class _Entry(StageRecord):
    cluster_id: int
    queries: list[Text]
    endpoints: list[str] | None = None  # ours: the ids of those that the queries were written for
    written_by: list[str] = Field(default_factory=list)


class ClusterQueries:
    def __init__(self, groups: Sequence[Group], value: object, source: object, without: Collection[int] = ()) -> None:
        self._groups, self._entries = groups, dict[int, _Entry]()
        for entry in validate(list[_Entry], [value] if isinstance(value, dict) else value, source):
            place = f"{source}: cluster {entry.cluster_id}"
            if entry.cluster_id - 1 in without:
                continue
            if not 1 <= entry.cluster_id <= len(groups):
                raise InputError(f"{place} is not among the {len(groups)} of the cluster file")
            if entry.cluster_id - 1 in self._entries:
                raise InputError(f"{place} is listed twice")
            if entry.endpoints and not set(entry.endpoints) & {m.id for m in groups[entry.cluster_id - 1].members}:
                raise InputError(f"{place} has changed since its queries were written; write new ones with --replace")
            self._entries[entry.cluster_id - 1] = entry

    @classmethod
    def read(cls, path: Path, groups: Sequence[Group], without: Collection[int] = ()) -> Self:
        """What the file holds, if it exists, less the queries of the clusters with these indices."""
        return cls(groups, read_json(path) if path.exists() else [], path, without)

    def of(self, index: int) -> list[str]:
        return self._entries[index].queries if index in self._entries else []

    @property
    def writers(self) -> list[str]:
        return list(dict.fromkeys(writer for entry in self._entries.values() for writer in entry.written_by))

    def extend(self, index: int, queries: list[str], writer: str) -> None:
        """`queries` are the cluster's old ones, then any that `writer` added."""
        if queries != self.of(index):
            writers = self._entries[index].written_by if index in self._entries else []
            ids = [member.id for member in self._groups[index].members]
            written_by = list(dict.fromkeys([*writers, writer]))
            self._entries[index] = _Entry(cluster_id=index + 1, queries=queries, endpoints=ids, written_by=written_by)

    def write(self, path: Path) -> None:
        write_json(path, [entry.model_dump(exclude_none=True) for _, entry in sorted(self._entries.items())])
