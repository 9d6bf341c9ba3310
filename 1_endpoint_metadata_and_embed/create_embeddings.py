"""Embeds each endpoint. Repeating it resumes, and embeds only what is new or changed.

Reads:  data/api_metadata.json

Writes: data/api_embeddings.npy, and its ids and model in api_embeddings.rows.json
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.stage import EMBEDDINGS, run_stage, save_embeddings


def main(*, metadata: Path | None = None, out: Path | None = None, flags: EmbedderFlags = EmbedderFlags()) -> None:
    """
    Parameters
    ----------
    metadata
        The metadata file, ours or the study's.
    out
        The matrix.
    """
    save_embeddings(EMBEDDINGS.output(out), metadata, flags)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
