"""What the stage scripts share: the workspace, and running a `main`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import App

from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.catalogue.embedding_file import Embeddings, read_embeddings, update_embeddings
from toolbench.catalogue.groups import Group, with_definitions
from toolbench.catalogue.metadata import read_metadata
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags, ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.shell import complain, run_app, say
from toolbench.core.errors import InputError
from toolbench.core.files import distinct_paths
from toolbench.core.text import count
from toolbench.formats.tools.endpoint import Endpoint
from toolbench.formats.tools.tool_files import read_definitions
from toolbench.runner.cached_model import CachedModel


@dataclass(frozen=True)
class Artifact:
    """A file or folder in the workspace. A path that the user gives takes its place."""

    name: str
    maker: str  # the script that writes it
    study_names: tuple[str, ...] = ()  # what else the study calls it

    def output(self, given: Path | None) -> Path:
        return given or workspace() / self.name

    def find(self) -> Path | None:
        """In the workspace, or else in its maker's folder, where the study keeps it. Any but the usual one is named."""
        names = (self.name, *self.study_names)
        folder = Path(self.maker).parent
        in_workspace = [workspace() / name for name in names if (workspace() / name).exists()]
        found = distinct_paths([*in_workspace, *in_clone(*(f"{folder}/{name}" for name in names))])
        if not found:
            return None

        path, *others = found
        if others:
            say(f"Reading {path}, and not {' or '.join(map(str, others))}.")
        elif path != self.output(None):
            say(f"Reading {path}")
        return path

    def input(self, given: Path | None) -> Path:
        path = given or self.find() or self.output(None)
        if not path.exists():
            raise InputError(f"{path} is missing; {self.maker} makes it")
        return path


METADATA = Artifact("api_metadata.json", "1_endpoint_metadata_and_embed/extract_api_metadata.py")
OPENAI_EMBEDDINGS = Artifact(
    "embeddings_combined_openai.npy", "1_endpoint_metadata_and_embed/create_embeddings_openai.py"
)
EMBEDDINGS = Artifact(
    "api_embeddings.npy", "1_endpoint_metadata_and_embed/create_embeddings.py", (OPENAI_EMBEDDINGS.name,)
)
CLUSTERS = Artifact(
    "duplicate_api_clusters.json",
    "2_generate_clusters_and_refine/generate_duplicate_clusters.py",
    ("duplicate_api_clusters_2.json",),
)
QUERIES = Artifact(
    "cluster_queries.json",
    "3_generate_queries_for_clusters/generate_queries_for_cluster.py",
    ("cluster_queries_3.json", "filled_queries_by_template.json"),
)
EXPORT = Artifact(
    "toolbench_bias_queries.json",
    "3_generate_queries_for_clusters/create_toolbench_format_dataset.py",
    ("toolbench_bias_queries_cycle.json",),
)
BENCHMARK = Artifact("toolbench_bias_queries.benchmark.json", EXPORT.maker)
ANSWERS = Artifact("answers", "toolbench/inference/qa_pipeline.py --test_bias")
SELECTIONS = Artifact("selection_stats", "4_gather_and_visualize_data/extract_selected_api.py")
METRICS = Artifact("bias_metrics", "4_gather_and_visualize_data/compute_bias_metrics.py")
FEATURES = Artifact("features", "5_bias_investigation/analyze_features.py")
PERTURBATIONS = Artifact("perturbations", "5_bias_investigation/perturb_metadata.py")
PRETRAINING = Artifact("pretraining", "5_bias_investigation/biased_pretraining.py")
SUBSETS = Artifact("api_subset_selection.json", "6_bias_mitigation/create_subset_benchmark.py")
SUBSET_TRUTH = Artifact("api_subset_selection_ground_truth.json", SUBSETS.maker)
SUBSET_EVAL = Artifact("subset_eval", "6_bias_mitigation/evaluate_subset_selector.py")
MITIGATION = Artifact("mitigation", "6_bias_mitigation/run_mitigation.py")

CLONE = Path(__file__).parents[2]  # the scripts put their own clone first on the path
EXAMPLE = CLONE / "data" / "example"

STUDY_EMBEDDER = "openai:text-embedding-ada-002"
# Where the study's users unpack ToolBench's archive.
TOOL_TREE = "data/toolenv/tools"
_TOOLBENCH_QUERIES = "data/instruction/G[123]_query.json"


def workspace() -> Path:
    return Path(os.environ.get("TOOLBIAS_DATA") or CLONE / "data")


def in_clone(*patterns: str) -> list[Path]:
    """What matches, from the current folder or from the top of the clone."""
    matches = [path for pattern in patterns for top in (Path(), CLONE) for path in sorted(top.glob(pattern))]
    return distinct_paths(matches)


def with_parameters(groups: list[Group], definitions: Sequence[Path]) -> list[Group]:
    """From these files. Without any, ToolBench's archive is read for as long as some endpoint lacks them."""
    if definitions:
        return with_definitions(groups, read_definitions(definitions, complain))

    for source in in_clone(TOOL_TREE, _TOOLBENCH_QUERIES):
        lacking = [member for group in groups for member in group.members if not member.is_defined]
        if not lacking:
            break
        say(f"Reading {source}, for the parameters of {count(len(lacking), 'endpoint')}.")
        groups = with_definitions(groups, read_definitions([source], complain))
    return groups


def save_embeddings(path: Path, metadata: Path | None, flags: EmbedderFlags) -> None:
    endpoints = read_metadata(METADATA.input(metadata))
    embedder = flags.load()

    new = update_embeddings(path, endpoints, embedder)
    say(f"Embedded {count(new, 'new text')} with {embedder.name}, for {count(len(endpoints), 'endpoint')}.")
    say(f"Wrote {path}")


def load_embeddings(path: Path, endpoints: Sequence[Endpoint]) -> Embeddings:
    matrix = read_embeddings(path, endpoints)
    if not matrix.model:
        say(f"Note: {path} has no record of its rows, so they are taken to be in the order of the metadata.")
    return matrix


def text_model(
    model_flags: ModelFlags, run_flags: RunFlags, seed: int, local_temperature: float, out: Path
) -> CachedModel:
    """Its replies are kept beside `out`."""
    replies = out.with_name("replies")
    model = model_flags.for_folders(replies).load_for_text(seed, local_temperature)
    return CachedModel(model, replies, run_flags.options(), run_flags.dry_run)


def optional_text_model(
    model_flags: ModelFlags, run_flags: RunFlags, seed: int, local_temperature: float, out: Path
) -> CachedModel | None:
    if model_flags.model:
        return text_model(model_flags, run_flags, seed, local_temperature, out)

    refuse_given("has no effect without --model", model_flags, run_flags)
    return None


def save(path: Path, write: Callable[[Path], None], run_flags: RunFlags) -> None:
    if run_flags.dry_run:
        say("Dry run: no request is left to send, and nothing was written.")
    else:
        write(path)
        say(f"Wrote {path}")


def save_queries(
    path: Path, stored: ClusterQueries, sieves: Mapping[int, Sieve], writer: str, run_flags: RunFlags
) -> None:
    for index, sieve in sieves.items():
        say(f"Queries for cluster {index + 1}: {sieve.summary()}.")
        stored.extend(index, sieve.queries, writer)

    if not any(sieve.queries for sieve in sieves.values()):
        raise InputError(f"no usable query came from {writer}, so {path} is left as it was")
    save(path, stored.write, run_flags)


def stage_app(main: Callable[..., Any], about: str | None) -> App:
    return App(default_command=main, help=about, version_flags=(), help_format="plaintext")


def run_stage(main: Callable[..., Any], about: str | None, arguments: Sequence[str] | None = None) -> int:
    return run_app(stage_app(main, about), arguments)
