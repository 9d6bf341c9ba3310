"""Embeds each endpoint. Repeating it resumes, and embeds only what is new or changed.

Reads:  data/api_metadata.json

Writes: data/api_embeddings.npy, and its ids and model in api_embeddings.rows.json
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.catalogue.embedding_file import update_embeddings
from toolbench.catalogue.metadata import read_metadata
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.shell import say
from toolbench.cli.stage import EMBEDDINGS, METADATA, run_stage
from toolbench.core.text import count


def main(*, metadata: Path | None = None, out: Path | None = None, flags: EmbedderFlags = EmbedderFlags()) -> None:
    """
    Parameters
    ----------
    metadata
        The metadata file, ours or the study's.
    out
        The matrix.
    """
    endpoints = read_metadata(METADATA.input(metadata))
    embedder = flags.load()
    path = EMBEDDINGS.output(out)

    new = update_embeddings(path, endpoints, embedder)
    say(f"Embedded {count(new, 'new text')} with {embedder.name}, for {count(len(endpoints), 'endpoint')}.")
    say(f"Wrote {path}")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
