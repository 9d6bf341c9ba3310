"""Fills query templates, from lists of values or, with --model, from values that a model invents.

Reads:  data/duplicate_api_clusters.json, templates by cluster, and values by slot

Writes: data/cluster_queries.json
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toolbench.bias.queries.sieve import Sieve
from toolbench.bias.queries.stage_file import ClusterQueries
from toolbench.bias.queries.templates import ClusterTemplates, SlotValues, fill_templates, read_lists, unlisted_slots
from toolbench.bias.queries.writing import TEMPERATURE
from toolbench.catalogue.cluster_file import find_cluster, read_clusters
from toolbench.catalogue.groups import Group
from toolbench.cli.flags.model import ModelFlags
from toolbench.cli.flags.run import RunFlags
from toolbench.cli.flags.values import Count, Switch
from toolbench.cli.stage import (
    CLUSTERS,
    EXAMPLE,
    QUERIES,
    Artifact,
    optional_text_model,
    run_stage,
    save_queries,
    text_model,
)
from toolbench.core.errors import InputError

_TEMPLATES = Artifact("templates.json", QUERIES.maker)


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
        A map from each cluster's number or task to texts with {slots}. If not given, a templates.json in the workspace
        or beside this script, whose slots without values the default model fills. Without that, the example's.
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
    groups = read_clusters(CLUSTERS.input(clusters))
    path = QUERIES.output(out)
    found = None if templates else _TEMPLATES.find()
    template_file = templates or found or EXAMPLE / "templates.json"
    if not (values or templates or found or model_flags.model):
        values = EXAMPLE / "values.json"

    by_cluster = read_templates(template_file, groups)
    slot_values = read_lists(values) if values else {}
    unlisted = slots_without_values(by_cluster, slot_values)
    if unlisted and not (model_flags.model or found):
        raise InputError(f"{template_file}: there are no values for {{{min(unlisted)}}}; give --values FILE or --model")
    if model_flags.model and not unlisted:
        raise InputError("--model has no effect, because every slot has a list of values")

    stored = ClusterQueries.read(path, groups, without=by_cluster if replace else ())
    sieves = {index: Sieve(groups[index].members, count, stored.of(index)) for index in by_cluster}
    work = [ClusterTemplates(by_cluster[index], sieve) for index, sieve in sieves.items()]

    load_filler = text_model if unlisted else optional_text_model
    filler = load_filler(model_flags, run_flags, seed, TEMPERATURE, path)
    try:
        fill_templates(work, slot_values, filler, seed)
    finally:
        if filler:
            filler.model.close()

    writer = f"templates, filled by {filler.model.name}" if filler else "templates"
    save_queries(path, stored, sieves, writer, run_flags)


def read_templates(path: Path, groups: Sequence[Group]) -> dict[int, list[str]]:
    """By the index of their cluster, which the file may give both by number and by task."""
    by_cluster = defaultdict[int, list[str]](list)
    for key, templates in read_lists(path).items():
        by_cluster[find_cluster(groups, key, path)] += templates
    return by_cluster


def slots_without_values(by_cluster: Mapping[int, Sequence[str]], values: SlotValues) -> list[str]:
    slots = []
    for templates in by_cluster.values():
        for template in templates:
            slots += unlisted_slots(template, values)
    return slots


if __name__ == "__main__":
    raise SystemExit(run_stage(main, __doc__))
