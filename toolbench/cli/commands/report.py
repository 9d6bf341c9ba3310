"""toolbias report"""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from toolbench.agents.score import AgentScorer
from toolbench.bias import score_run
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.published import published_beside
from toolbench.bias.sources.logs import RequestLog
from toolbench.bias.sources.reading import is_log, read_sources, records
from toolbench.bias.sources.runs import read_run
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.bias.table import write_csv
from toolbench.bias.view import describe
from toolbench.catalogue.groups import Group
from toolbench.catalogue.overlap import named_groups
from toolbench.cli.flags.board import BoardFlags, accuracy_gate
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import LogFlags
from toolbench.cli.flags.values import Fraction
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.groups import proposed_groups, show_groups
from toolbench.cli.records import show_records
from toolbench.cli.running import report_runs
from toolbench.cli.shell import DONE, publish, say
from toolbench.confusion.score import ConfusionScorer
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.files import write_json
from toolbench.core.store import Run, is_run, kind_of_series
from toolbench.cost.run import CostScorer
from toolbench.explain.score import score_explanation
from toolbench.explain.view import describe_explanation

_REMADE = ("comparison", "selections", "cost", "variants")
_PROVIDERS = {"openai": r"(ft:)?(gpt|chatgpt|o\d)", "anthropic": "claude", "gemini": "gemini", "deepseek": "deepseek"}


def report(
    *sources: Path,
    out: Path | None = None,
    csv: Path | None = None,
    study: Path | None = None,
    margin: Fraction = DEFAULT_MARGIN,
    figures: bool = True,
    board_flags: BoardFlags = BoardFlags(),
    log_flags: LogFlags = LogFlags(),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> int:
    """Score stored runs or logs again, and compare them. No model is asked.

    Parameters
    ----------
    sources
        Run folders, a sweep's folder, ToolBench answer folders, selection files, or JSON Lines logs of requests and
        replies. Each is paired with the first on its benchmark. Beside runs of toolbias cost, audits give the bias.
    out
        The folder that gets report.json and report.html. A single run's own folder, or else one under runs/.
    csv
        Also write every trial to this file.
    study
        A copy of the study's repository, to pair a run on its benchmark with its seven models.
    margin
        The size of effect that counts as bias.
    figures
        Save the charts as PNG and PDF too.
    """
    if not (paths := records(sources)):
        raise InputError("name a run folder or a log to report on")
    if csv and csv.suffix.lower() != ".csv":
        raise InputError(f"--csv {csv}: the name should end in .csv")
    logs, own = [path for path in paths if is_log(path)], len(paths) == 1 and is_run(paths[0]) and not study
    folder = out or (paths[0] if own else Path("runs") / f"report-{digest([str(p.resolve()) for p in paths])[:8]}")
    if not (own and folder.resolve() == paths[0].resolve()):
        refuse_run_folder(folder, *_REMADE)
    for source in sources:
        if not is_run(source) and (kind := kind_of_series(source)) and kind not in _REMADE:
            say(f"Note: this compares the runs in {source}. For its '{kind}' report, repeat the command that made it.")
    if not logs:
        refuse_given("is for logs, and none was given", log_flags, embedder_flags)
    kinds = {path: Run(path).identity.get("kind") if is_run(path) else None for path in paths}
    if "cost" not in kinds.values():
        refuse_given("is for runs of toolbias cost", board_flags)
    if own and kinds[paths[0]] == "explain":
        if csv:
            raise InputError(f"--csv is for audits and logs, and {paths[0]} is an explanation")
        publish(folder, scores := score_explanation(paths[0], margin), describe_explanation(scores), figures)
        return DONE
    if sibling := next((kind for kind in kinds.values() if kind in ("agent", "confusion", "cost")), None):
        if csv or study or margin != DEFAULT_MARGIN:
            raise InputError(f"--csv, --study and --margin are for bias, not for runs of toolbias {sibling}")
        return _report_sibling(sibling, kinds, board_flags, folder, figures)
    if own:
        scores = score_run(paths[0], margin)
        publish(folder, scores, describe(scores), figures)
        found = [read_run(paths[0])] if csv else []
    else:
        found = read_sources([path for path in paths if path not in logs])
        if logs:
            log = RequestLog(logs, log_flags.only_model)
            if not (groups := _groups(log, log_flags, embedder_flags)):
                return DONE
            found.append(log.selections(groups, _audit_command(log, groups, folder)))
        if study and not any(published_beside(record.rosters) for record in found):
            raise InputError("--study has no effect: none of these runs is on the study's benchmark")
        found += StudyCopy(study).models() if study else []
        show_records(found, folder, margin, figures)
    if csv:
        write_csv(csv, found)
        say(f"Trials: {csv}")
    return DONE


def _report_sibling(kind: str, kinds: Mapping[Path, object], flags: BoardFlags, folder: Path, figures: bool) -> int:
    runs, others = ([path for path in kinds if (kinds[path] == kind) == wanted] for wanted in (True, False))
    if kind == "cost":
        return accuracy_gate(report_runs(CostScorer(rules=flags.rules(others)), runs, folder, figures))
    if others:
        raise InputError(f"{others[0]}: not a run of toolbias {kind}, so it cannot be compared with {runs[0]}")
    if kind == "confusion":
        report_runs(ConfusionScorer(), runs, folder, figures)
    else:
        report_runs(AgentScorer(), runs, folder, figures)
    return DONE


def _groups(log: RequestLog, flags: LogFlags, embedding: EmbedderFlags) -> list[Group]:
    endpoints = log.endpoints
    if flags.group:
        refuse_given("has no effect with --group", flags, embedding, but=["group", "only_model"])
        return named_groups(endpoints, flags.group)
    embedder = embedding.load
    groups = proposed_groups(endpoints, embedder, flags.min_similarity)
    show_groups(groups)
    return groups


def _audit_command(log: RequestLog, groups: Sequence[Group], folder: Path) -> str | None:
    """Saves the benchmark that it names. One that is there already may have been edited, so it stays."""
    if not (benchmark := log.benchmark(groups)):
        return None
    path = folder / f"benchmark-{digest(benchmark.to_json())[:8]}.json"
    if not path.exists():
        write_json(path, benchmark.to_json())
    [(model, _)] = log.models.most_common(1)
    provider = next((name for name, start in _PROVIDERS.items() if re.match(start, model)), "compat")
    server = ["--base-url", "YOUR_SERVER"] if provider == "compat" else []
    return shlex.join(["toolbias", "audit", str(path), "--model", f"{provider}:{model}", *server])
