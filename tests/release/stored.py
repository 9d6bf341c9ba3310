"""The release's files: unpacking them, and comparing what a later release gives with them."""

import hashlib
import json
import math
from pathlib import Path
from typing import NamedTuple

RELEASE = Path(__file__).parent / "format_1"
TEXT_SUFFIXES = (".json", ".jsonl", ".csv")
TOLERANCE = 1e-6  # processors round differently, and a fit stops where its steps get small
# Intervals come from another method than the release's. Each figure that this changes is held to its new value:
# the last two keys of its place, the released value and the new one.
REVISIONS = json.loads((Path(__file__).parent / "revised_intervals.json").read_text(encoding="utf-8"))


class Place(NamedTuple):
    """Where commands ran. The release puts both parts into its files, and digests of them into folders' names."""

    workspace: str
    url: str

    @property
    def origin(self):
        """How the release names an Anthropic server."""
        return self.url.removesuffix("/v1")


NOWHERE = Place("<workspace>", "http://released.invalid/v1")


def snapshot(name):
    return read_json(RELEASE / f"{name}.json")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def files_in(path):
    if path.is_file():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file())


def unpack(place):
    """Lay out the stored files as the release would have written them at `place`. Gives what was renamed."""
    workspace = Path(place.workspace)
    renames = renames_between(NOWHERE, place, RELEASE / "written")
    copy_files(RELEASE / "inputs", workspace / "inputs", {})
    copy_files(RELEASE / "written", workspace, renames)
    return renames


def copy_files(source, target, renames):
    for file in files_in(source):
        content = file.read_bytes()
        if file.suffix in TEXT_SUFFIXES:
            content = renamed(content.decode(), renames).encode()

        copy = target / renamed(file.relative_to(source).as_posix(), renames)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)


def renamed(text, renames):
    for old, new in renames.items():
        text = text.replace(old, new)
    return text


def renames_between(old, new, folder):
    identities = [read_json(manifest)["identity"] for manifest in folder.rglob("manifest.json")]
    before = [*old, old.origin, *_name_digests(old, identities)]
    after = [*new, new.origin, *_name_digests(new, identities)]
    return dict(zip(before, after, strict=True))


def _name_digests(place, identities):
    """The release's rules for the names that depend on the place. A run under another name would be paid for again."""

    def absolute(*paths):
        return [f"{place.workspace}/{path}" for path in paths]

    for identity in identities:
        yield _digest(identity, place.url)
        yield _digest(identity, place.origin)
        if identity["kind"] == "agent":
            yield _digest(identity | {"files": []}, place.url)
            yield _digest(identity | {"files": absolute("inputs/world.json")}, place.url)

    cost_seed = 0
    yield _digest(*absolute("inputs/tasks.json"), cost_seed)

    # toolbias report
    yield _digest(absolute("audit_text", "audit_anthropic", "audit_local"))
    yield _digest(absolute("agent", "agent_judged"))
    yield _digest(absolute("inputs/log.jsonl"))


def _digest(*parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]


def losses(released, current, place="", *, tolerance=TOLERANCE, ignored=()):
    """A line for each thing in `released` that `current` has lost or changed. It may have further keys."""
    rules = {"tolerance": tolerance, "ignored": ignored}

    if isinstance(released, dict) and isinstance(current, dict):
        for key, value in released.items():
            if key not in current:
                yield f"{place}/{key} is gone"
            elif key not in ignored:
                yield from losses(value, current[key], f"{place}/{key}", **rules)
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, (before, after) in enumerate(zip(released, current, strict=True)):
            yield from losses(before, after, f"{place}/{index}", **rules)
    elif not (_is_same_value(released, current, tolerance) or _is_revision(place, released, current, tolerance)):
        yield f"{place} was {released!r}, now {current!r}"


def _is_revision(place, released, current, tolerance):
    return any(
        place.endswith(f"/{ending}")
        and _is_same_value(released, was, TOLERANCE)
        and _is_same_value(now, current, tolerance)
        for ending, was, now in REVISIONS
    )


def _is_same_value(released, current, tolerance):
    are_numbers = {type(released), type(current)} <= {int, float}
    if are_numbers:
        return math.isclose(released, current, rel_tol=tolerance, abs_tol=tolerance)
    return type(released) is type(current) and released == current
