"""create_embeddings.py with the study's model, text-embedding-ada-002, and the study's name for the matrix.

Reads:  data/api_metadata.json

Writes: data/embeddings_combined_openai.npy, and its ids and model in embeddings_combined_openai.rows.json
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.stage import OPENAI_EMBEDDINGS, STUDY_EMBEDDER, run_stage, save_embeddings


def main(*, metadata: Path | None = None, out: Path | None = None, embedder_url: str | None = None) -> None:
    """
    Parameters
    ----------
    metadata
        The metadata file, ours or the study's.
    out
        The matrix.
    embedder_url
        A server in place of OpenAI's.
    """
    flags = EmbedderFlags(embedder=STUDY_EMBEDDER, embedder_url=embedder_url)
    save_embeddings(OPENAI_EMBEDDINGS.output(out), metadata, flags)


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
