"""Fills query templates, from lists of values or, with --model, from values that a model invents.

Reads:  data/duplicate_api_clusters.json, templates by cluster, and values by slot

Writes: data/cluster_queries.json
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.bias.queries.templates import fill_templates, read_lists, slots
from toolbench.bias.queries.writing import TEMPERATURE
from toolbench.catalogue.cluster_file import find_cluster, read_clusters
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Switch
from toolbench.cli.stage import CLUSTERS, EXAMPLE, QUERIES, optional_text_model, run_stage, save_queries
from toolbench.core.errors import InputError


def main(
    *,
    templates: Path | None = None,
    values: Path | None = None,
    clusters: Path | None = None,
    out: Path | None = None,
    count: Count = 100,
    replace: Switch = False,
    seed: int = 0,
    model_flags: ModelFlags = ModelFlags(),
    run_flags: RunFlags = RunFlags(),
) -> None:
    """
    Parameters
    ----------
    templates
        A map from each cluster's number or task to texts with {slots}. The example's if not given.
    values
        A map from each slot to its values. The example's if there are no --templates and no --model.
    clusters
        The cluster file, ours or the study's.
    out
        The query file. The queries that it holds are kept and topped up.
    count
        Queries for each cluster.
    replace
        Start these clusters' queries afresh.
    seed
        Another seed gives other queries.
    """
    groups, path = read_clusters(CLUSTERS.input(clusters)), QUERIES.output(out)
    source = templates or EXAMPLE / "templates.json"
    values = values or (None if templates or model_flags.model else EXAMPLE / "values.json")
    texts: dict[int, list[str]] = {}
    for key, listed in read_lists(source).items():
        texts.setdefault(find_cluster(groups, key, source), []).extend(listed)
    known = read_lists(values) if values else {}
    unlisted = {slot for listed in texts.values() for text in listed for slot in slots(text)} - known.keys()
    if unlisted and not model_flags.model:
        raise InputError(f"{source}: there are no values for {{{min(unlisted)}}}; give --values FILE or --model")
    if model_flags.model and not unlisted:
        raise InputError("--model has no effect, because every slot has a list of values")
    stored = ClusterQueries.read(path, groups, without=texts if replace else ())
    sieves = {index: Sieve(groups[index].members, count, stored.of(index)) for index in texts}
    filler = optional_text_model(model_flags, run_flags, seed, TEMPERATURE, path)
    fill_templates([(texts[index], sieve) for index, sieve in sieves.items()], known, filler, seed)
    save_queries(
        path, stored, sieves, f"templates, filled by {filler.model.name}" if filler else "templates", run_flags
    )


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
