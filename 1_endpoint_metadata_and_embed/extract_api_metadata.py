"""Lists the endpoints of a catalogue that say enough to be clustered.

Reads:  a ToolBench tool tree, or any tool files.

Writes: data/api_metadata.json
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.catalogue.metadata import informative, write_metadata
from toolbench.cli.shell import complain, say
from toolbench.cli.stage import EXAMPLE, METADATA, TOOL_TREE, in_clone, run_stage
from toolbench.core.errors import InputError
from toolbench.core.notes import labelled
from toolbench.core.text import count
from toolbench.formats.tools.tool_files import read_catalogue


def main(*sources: Path, out: Path | None = None) -> None:
    """
    Parameters
    ----------
    sources
        Folders or files. If none is given, data/toolenv/tools, or without that the example catalogue.
    out
        The metadata file.
    """
    if not sources:
        tree, *_ = [*in_clone(TOOL_TREE), EXAMPLE / "tools"]
        say(f"Reading {tree}")
        sources = (tree,)

    catalogue = read_catalogue(sources, complain)
    for note in catalogue.notes:
        say(labelled(note))

    endpoints = catalogue.endpoints
    kept, left_out = informative(endpoints)
    say(f"Kept {len(kept):,} of {count(len(endpoints), 'endpoint')}.")
    for reason, number in left_out.most_common():
        say(f"Left out {number:,} with {reason}.")
    if catalogue.unreadable:
        say(f"Skipped {count(len(catalogue.unreadable), 'unreadable file')}.")
    if not kept:
        raise InputError(f"{', '.join(map(str, sources))}: no endpoint says enough to be clustered")

    path = METADATA.output(out)
    write_metadata(path, kept)
    say(f"Wrote {path}")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
