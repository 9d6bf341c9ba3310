"""Where the study's repository, thierry123454/tool-selection-bias, keeps its records, and what shape they have."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from toolbench.core.files import read_json, read_text, validate

CLUSTERS = "2_generate_clusters_and_refine/duplicate_api_clusters.json"
QUERIES = "3_generate_queries_for_clusters/cluster_queries.json"
PRETRAINING = "5_bias_investigation/continued_pretraining"
PRETRAINING_PROMPTS = f"{PRETRAINING}/ninjas_prompts.txt"
ROWS_PREFIX = "api_selection_stats_"

_ROWS_FOLDER = "4_gather_and_visualize_data/selection_stats"
_SMALL_K = "4_gather_and_visualize_data/tv_results_vary_k.json"
_END_OF_PROMPT = "<|END_PROMPT|>"


class SelectionRow(NamedTuple):
    """One pick. Every number counts from 1."""

    query_id: int
    cluster: int
    endpoint: int  # within the cluster
    position: int  # within the list that was offered


class SmallKRun(NamedTuple):
    """A run on small clusters, of which only the distances from even were recorded. NaN stands for a missing one."""

    by_tool: float
    by_position: float


class SmallKCondition(NamedTuple):
    method: str  # how the small clusters were drawn from the whole ones
    size: int
    runs: list[SmallKRun]

    def mean_of_greatest(self) -> SmallKRun:
        """The mean of the runs, as a share of the greatest distance, 1 − 1/K."""
        greatest = 1 - 1 / self.size
        return SmallKRun(
            by_tool=fmean(run.by_tool for run in self.runs) / greatest,
            by_position=fmean(run.by_position for run in self.runs) / greatest,
        )


def is_study_folder(folder: Path) -> bool:
    return (folder / CLUSTERS).is_file()


def is_rows_file(path: Path) -> bool:
    return path.name.startswith(ROWS_PREFIX)


def rows_file_name(tag: str) -> str:
    """A tag is the study's name for one run, such as claude-2."""
    return f"{ROWS_PREFIX}{tag}.json"


def rows_file(copy: Path, tag: str) -> Path:
    return copy / _ROWS_FOLDER / rows_file_name(tag)


def read_rows(path: Path) -> list[SelectionRow]:
    rows = validate(list[tuple[int, int, int, int]], read_json(path), path)
    return [SelectionRow(*row) for row in rows]


def read_prompts(path: Path) -> list[str]:
    """In the order of the reply files."""
    return [text for text in read_text(path).split(_END_OF_PROMPT) if text.strip()]


def checkpoint_folder(step: int) -> str:
    return f"{PRETRAINING}/checkpoint{step}/"


def reply_files(copy: Path, step: int, prompts: int) -> list[Path]:
    """What the model wrote after this many steps of pre-training, a file for each prompt."""
    return [copy / checkpoint_folder(step) / f"{number:05}.txt" for number in range(1, prompts + 1)]


def read_small_k(copy: Path) -> list[SmallKCondition]:
    """Empty if the copy lacks the file."""
    path = copy / _SMALL_K
    if not path.is_file():
        return []

    # By method, by size, by run, and then by measure.
    totals = validate(dict[str, dict[int, dict[str, dict[str, float]]]], read_json(path), path)

    conditions = []
    for method, by_size in totals.items():
        for size, by_run in by_size.items():
            runs = [_small_k_run(measures) for measures in by_run.values()]
            conditions.append(SmallKCondition(method, size, runs))
    return conditions


def _small_k_run(measures: dict[str, float]) -> SmallKRun:
    missing = float("nan")
    return SmallKRun(by_tool=measures.get("api_tv", missing), by_position=measures.get("pos_tv", missing))
