"""Forms clusters of equivalent endpoints, one from each provider. With --model, a model removes the outliers.

Reads:  data/api_metadata.json and data/api_embeddings.npy

Writes: data/duplicate_api_clusters.json
"""

import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.catalogue import discovery
from toolbench.catalogue.cluster_file import clusters_to_json
from toolbench.catalogue.embeddings import embed, embedding_text
from toolbench.catalogue.groups import Group
from toolbench.catalogue.judge import verify
from toolbench.catalogue.metadata import read_metadata
from toolbench.cli.flags.given import refuse_flags
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Paths, PositiveFraction, Switch
from toolbench.cli.shell import complain, say
from toolbench.cli.stage import (
    CLUSTERS,
    EMBEDDINGS,
    METADATA,
    OPENAI_EMBEDDINGS,
    STUDY_EMBEDDER,
    load_embeddings,
    optional_text_model,
    run_stage,
    save,
    with_parameters,
)
from toolbench.core.errors import InputError
from toolbench.core.files import read_json, write_json
from toolbench.core.text import count
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.models.embedding import Embedder, Vectors

_SAME_VECTOR = 0.95  # the least cosine between two embeddings of one text by one model


def main(
    *,
    metadata: Path | None = None,
    embeddings: Path | None = None,
    out: Path | None = None,
    seeds: Path | None = None,
    no_seeds: Switch = False,
    size: Count = 8,
    min_size: Count = 4,
    min_similarity: PositiveFraction | None = None,
    definitions: Paths = (),
    embedder: str | None = None,
    embedder_url: str | None = None,
    replace: Switch = False,
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> None:
    """
    Parameters
    ----------
    metadata
        The metadata file, ours or the study's.
    embeddings
        Its matrix.
    out
        The cluster file.
    seeds
        A file of seed descriptions, in place of the bundled ones.
    no_seeds
        Find clusters wherever endpoints lie close together.
    size
        The most endpoints in a cluster.
    min_size
        The fewest.
    min_similarity
        How near a member must be to its seed (0.55) or, with no seeds, to the others (0.7).
    definitions
        ToolBench query files or a tool tree, for the parameters that the study's metadata lacks.
    embedder
        For a bare matrix, the model that made it. The study's, if the file has the study's name.
    embedder_url
        The server of the model that made the matrix, to embed the seeds.
    replace
        Replace a cluster file that differs, which may hold your refinements.
    """
    if not 2 <= min_size <= size:
        raise InputError("--min-size should be at least 2, and no more than --size")
    if no_seeds:
        refuse_flags("has no effect with --no-seeds", seeds=seeds, embedder=embedder, embedder_url=embedder_url)

    path = CLUSTERS.output(out)
    endpoints = read_metadata(METADATA.input(metadata))
    matrix_file = EMBEDDINGS.input(embeddings)
    matrix = load_embeddings(matrix_file, endpoints)
    judge = optional_text_model(model_flags, run_flags, seed=0, local_temperature=0.0, out=path)

    if no_seeds:
        groups = discovery.without_seeds(endpoints, matrix.vectors, size, min_similarity or discovery.LINK_FLOOR)
    else:
        texts = discovery.read_seeds(seeds or discovery.SEEDS)
        maker = EmbedderFlags(embedder=maker_of(matrix_file, matrix.model, embedder), embedder_url=embedder_url).load()
        if not matrix.model:
            check_last_row(matrix_file, matrix.vectors, endpoints, maker)

        targets = dict(zip(texts, embed(maker, list(texts.values())), strict=True))
        floor = min_similarity or discovery.SEED_FLOOR
        groups = discovery.around_seeds(endpoints, matrix.vectors, targets, size, floor)
    groups = with_parameters(groups, definitions)

    if judge:
        with closing(judge.model):
            groups, verdicts = verify(groups, judge, min_size)
        say(f"Verdicts: {verdicts['yes']} yes, {verdicts['removal']} removal, {verdicts['unreadable']} unreadable.")

    kept = [group for group in groups if len(group.members) >= min_size]
    say_clusters(kept)
    say(f"Kept {count(len(kept), 'cluster')}. Left out {len(groups) - len(kept):,} smaller than {min_size}.")
    if not kept:
        raise InputError("no cluster is large enough; try --no-seeds, or a lower --min-size or --min-similarity")
    if not judge:
        say("The clusters are unverified: they rest on wording alone. Read them, or give --model.")

    contents = clusters_to_json(kept)
    if path.exists() and not replace and read_json(path) != contents:
        raise InputError(f"{path} holds other clusters; give --replace, or another --out")
    save(path, partial(write_json, value=contents), run_flags)


def maker_of(matrix_file: Path, recorded: str | None, given: str | None) -> str:
    """The embedder that made a matrix, and so must embed the seeds."""
    if recorded and given and recorded != given:
        raise InputError(f"--embedder {given}: {matrix_file} was made by {recorded}")
    if maker := recorded or given:
        return maker
    if matrix_file.name == OPENAI_EMBEDDINGS.name:
        return STUDY_EMBEDDER
    raise InputError(f"{matrix_file}: its model is unknown; name it with --embedder, or give --no-seeds")


def check_last_row(matrix_file: Path, vectors: Vectors, endpoints: Sequence[Endpoint], maker: Embedder) -> None:
    """Embedding one endpoint again shows another model, or another order."""
    [again] = embed(maker, [embedding_text(endpoints[-1])])
    if len(again) != vectors.shape[1]:
        raise InputError(f"{matrix_file} has {vectors.shape[1]} dimensions, and {maker.name} gives {len(again)}")
    if again @ vectors[-1] < _SAME_VECTOR:
        complain(
            f"{matrix_file}: its last row is not what {maker.name} gives for {endpoints[-1].id}. If another model made "
            "it, or its rows are in another order, the clusters mean nothing."
        )


def say_clusters(groups: Sequence[Group]) -> None:
    for number, group in enumerate(groups, 1):
        state = "verified" if group.verified else "unverified"
        providers = ", ".join(member.provider for member in group.members)
        say(f"{number}. {group.task} ({state}): {providers}")


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
