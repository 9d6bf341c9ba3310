"""Writing a drafted gateway file, and never over an edit."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from toolbench.catalogue.merging.draft import DraftedGroup, server_of
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import replacing
from toolbench.core.names import distinct
from toolbench.core.types import Json
from toolbench.formats.gateway_file import FORMAT

_HEADER = """\
# A draft, for `toolbias serve`. Edit it freely: toolbias never overwrites an edit.
# Check each line under `unsure`, and then delete it. In `arguments`, the group's name comes first.
"""
_UNSTAMPED = "x" * 13
_STAMP = re.compile(r"\bx[0-9a-f]{12}\b")
_OWNER_ONLY = 0o600  # the servers' entries may hold keys


def write_gateway_file(path: Path, groups: Sequence[DraftedGroup], servers: Mapping[str, Json] | None = None) -> Path:
    """Gives where it was written: at `path`, or beside it with `.new` in its name if `path` holds anything else.

    A member's server that `servers` lacks gets an empty entry, to be filled in.
    """
    text = _text(_contents(groups, servers or {}), as_json=path.suffix.lower() == ".json")
    beside = path.with_name(f"{path.stem}.new{path.suffix}")
    target = next((place for place in (path, beside) if _is_ours_to_replace(place)), None)
    if target is None:
        raise InputError(f"{path} and {beside} both have edits, which are never overwritten; move one away")

    with replacing(target) as draft:
        draft.touch(_OWNER_ONLY)
        draft.write_text(text.replace(_UNSTAMPED, _stamp(text), 1), encoding="utf-8")
    return target


def _contents(groups: Sequence[DraftedGroup], servers: Mapping[str, Json]) -> Json:
    all_servers = dict(servers)
    entries = {}
    for name, group in zip(distinct((group.name for group in groups), "_"), groups, strict=True):
        for tool in group.members:
            all_servers.setdefault(server_of(tool), {})

        entry = group.entry.model_dump(exclude_defaults=True)
        members = [{"tool": member["tool"], "weight": 1, **member} for member in entry.pop("members")]
        entries[name] = {**entry, "retry": group.entry.retry, "members": members}
    return {"format": FORMAT, "drafted": _UNSTAMPED, "mcpServers": all_servers, "groups": entries}


def _text(contents: Json, as_json: bool) -> str:
    if as_json:
        return json.dumps(contents, indent=2, ensure_ascii=False) + "\n"
    return _HEADER + yaml.dump(contents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def _stamp(unstamped: str) -> str:
    return "x" + digest(unstamped)[:12]


def _is_ours_to_replace(path: Path) -> bool:
    if not path.exists():
        return True
    text = path.read_text(encoding="utf-8", errors="replace")
    stamp = _STAMP.search(text)
    return stamp is not None and stamp[0] == _stamp(text.replace(stamp[0], _UNSTAMPED, 1))


class _Dumper(yaml.SafeDumper):
    """Short lists and maps go on one line, and nothing is written as an alias."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_data(self, data: object) -> yaml.Node:
        node = super().represent_data(data)
        if isinstance(node, yaml.CollectionNode) and isinstance(data, dict | list):
            items = data.values() if isinstance(data, dict) else data
            node.flow_style = len(repr(data)) < 70 and not any(isinstance(item, dict) for item in items)
        return node


# Text that our reader, which follows YAML 1.2, would take for a number or a keyword is quoted.
_Dumper.add_implicit_resolver("!unquoted", re.compile(r"([-+.\d][\d.eE+-]*|true|false|null)$", re.IGNORECASE), None)
