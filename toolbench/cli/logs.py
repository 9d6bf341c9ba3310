"""From logs of requests to the picks within groups of equivalent tools."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from toolbench.bias.selections import Selections
from toolbench.bias.sources.log_clusters import LogClusters
from toolbench.bias.sources.logs import RequestLog
from toolbench.catalogue.groups import Group
from toolbench.catalogue.overlap import named_groups
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import LogFlags
from toolbench.cli.groups import proposed_groups, show_groups
from toolbench.cli.shell import say
from toolbench.core.digests import digest
from toolbench.core.files import write_json
from toolbench.formats.logs.offers import undefined_endpoint

_PROVIDERS = {"openai": r"(ft:)?(gpt|chatgpt|o\d)", "anthropic": "claude", "gemini": "gemini", "deepseek": "deepseek"}


def read_logs(
    paths: Sequence[Path], flags: LogFlags, embedding: EmbedderFlags, folder: Path | None
) -> Selections | None:
    """None if no tools overlap. `folder` gets a benchmark of the log's groups."""
    log = RequestLog(paths, flags.only_model)
    groups = _groups(log, flags, embedding)
    if not groups and not log.lacks_tools:
        for warning in log.warnings():
            say(f"Warning: {warning}")
        return None

    clusters = log.clusters(groups)
    return log.selections(clusters, _audit_command(log, clusters, folder) if folder else None)


def _groups(log: RequestLog, flags: LogFlags, embedding: EmbedderFlags) -> list[Group]:
    if flags.group:
        refuse_given("has no effect with --group", flags, embedding, but=["group", "only_model"])
        return _named_groups(log, flags.group)

    groups = proposed_groups(log.endpoints, embedding.load, flags.min_similarity)
    show_groups(groups)
    return groups


def _named_groups(log: RequestLog, specs: Sequence[str]) -> list[Group]:
    """A tool may be named with its namespace. One that was never called is unknown to a log that lists no tools."""
    endpoints = log.endpoints
    known = {name for endpoint in endpoints for name in (endpoint.id, endpoint.name)}

    respelt = []
    for spec in specs:
        task, equals, listed = spec.rpartition("=")
        names = [log.ids.get(name.strip(), name.strip()) for name in listed.split(",")]
        respelt.append(f"{task}{equals}{','.join(names)}")

        if log.lacks_tools:
            endpoints += [undefined_endpoint(name, name) for name in dict.fromkeys(names) if name and name not in known]
            known.update(names)
    return named_groups(endpoints, respelt)


def _audit_command(log: RequestLog, clusters: LogClusters, folder: Path) -> str | None:
    """Saves the benchmark that it names. One that is there already may have been edited, so it stays."""
    benchmark = log.benchmark(clusters)
    if not benchmark:
        return None

    path = folder / f"benchmark-{digest(benchmark.to_json())[:8]}.json"
    if not path.exists():
        write_json(path, benchmark.to_json())

    [(model, _)] = log.models.most_common(1)
    return shlex.join(["toolbias", "audit", str(path), *_model_flags(model)])


def _model_flags(model: str) -> list[str]:
    for provider, start in _PROVIDERS.items():
        if re.match(start, model):
            return ["--model", f"{provider}:{model}"]
    return ["--model", f"compat:{model}", "--base-url", "YOUR_SERVER"]
