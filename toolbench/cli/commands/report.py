"""toolbias report"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from toolbench.bias.matching import match_clusters
from toolbench.bias.metrics import DEFAULT_MARGIN
from toolbench.bias.selections import Selections
from toolbench.bias.sources.reading import is_log, read_sources, records
from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.bias.table import write_csv
from toolbench.cli.flags.board import BoardFlags
from toolbench.cli.flags.gate import GateFlags
from toolbench.cli.flags.given import refuse_given
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import LogFlags
from toolbench.cli.flags.values import Fraction
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.gate import judge_audit, judge_record, nothing_to_judge
from toolbench.cli.kinds import KINDS, ScoringFlags, leading_kind
from toolbench.cli.logs import read_logs
from toolbench.cli.records import show_records
from toolbench.cli.running import report_runs
from toolbench.cli.shell import DONE, publish, say
from toolbench.cli.traffic_view import view_traffic
from toolbench.core.digests import digest
from toolbench.core.errors import InputError
from toolbench.core.store import Run, is_run, kind_of_series
from toolbench.formats.study_files import CLUSTERS, is_study_folder
from toolbench.gateway.traffic import is_call_log, score_traffic

_REMADE = (
    "comparison",
    "selections",
    "cost",
    "variants",
    "gateway",
)  # the reports over several runs that this command writes


def report(
    *sources: Path,
    out: Path | None = None,
    csv: Path | None = None,
    study: Path | None = None,
    margin: Fraction = DEFAULT_MARGIN,
    figures: bool = True,
    gate_flags: GateFlags = GateFlags(),
    board_flags: BoardFlags = BoardFlags(),
    log_flags: LogFlags = LogFlags(),
    embedder_flags: EmbedderFlags = EmbedderFlags(),
) -> int:
    """Score stored runs or logs again, and compare them. No model is asked.

    Parameters
    ----------
    sources
        Run folders, a sweep's folder, ToolBench answer folders, selection files, or logs and traces, as files or a
        folder. Each is paired with an earlier one, on what they share. Beside runs of toolbias cost, audits give the
        bias. The log of toolbias serve gives each provider's share against its target.
    out
        The folder that gets report.json and report.html. A single run's own folder, or else one under runs/.
    csv
        Also write every trial to this file.
    study
        A copy of the study's repository, to pair a run on any part of its benchmark with its seven models.
    margin
        The size of effect that counts as bias.
    figures
        Save the charts as PNG and PDF too.
    """
    paths = records(sources)
    if not paths:
        raise InputError("name a run folder or a log to report on")
    if csv and csv.suffix.lower() != ".csv":
        raise InputError(f"--csv {csv}: the name should end in .csv")

    if any(map(is_call_log, paths)):
        refuse_given("is not for a log of routed calls", gate_flags, board_flags, log_flags, embedder_flags)
        if csv or study or margin != DEFAULT_MARGIN:
            raise InputError("--csv, --study and --margin are not for a log of routed calls")
        return _report_traffic(paths, _report_folder(paths, out, is_lone_run=False))

    is_lone_run = len(paths) == 1 and is_run(paths[0]) and not study
    folder = _report_folder(paths, out, is_lone_run)
    _note_series(sources)

    logs = [path for path in paths if is_log(path)]
    if not logs:
        refuse_given("is for logs, and none was given", log_flags, embedder_flags)
    kinds = {path: Run(path).kind if is_run(path) else None for path in paths}
    kind = leading_kind(kinds, is_lone_run)
    takes = KINDS[kind].takes if kind else ()
    if "board" not in takes:
        refuse_given("is for runs of toolbias cost", board_flags)

    if kind not in (None, "bias"):
        refuse_given(f"is for audits and logs, not for runs of toolbias {kind}", gate_flags)

    if kind:
        if "margin" not in takes and (csv or study or margin != DEFAULT_MARGIN):
            raise InputError(f"--csv, --study and --margin are for bias, not for runs of toolbias {kind}")
        if "csv" not in takes and csv:
            raise InputError(f"--csv is for audits and logs, and {paths[0]} is a run of toolbias {kind}")
        if gate_flags.are_given:
            code = judge_audit(paths[0], gate_flags, margin, folder, figures)
        else:
            code = _report_kind(kind, kinds, margin, board_flags, folder, figures)
        if csv:
            _write_trials(csv, read_sources(paths))
        return code

    found = read_sources([path for path in paths if path not in logs])
    if logs:
        logged = read_logs(logs, log_flags, embedder_flags, folder)
        if not logged:
            return nothing_to_judge(gate_flags)
        found.append(logged)
    if study:
        found += _study_models(study, found)

    code = DONE
    if gate_flags.are_given:
        read_baseline = partial(_read_record, log_flags=log_flags, embedder_flags=embedder_flags)
        code = judge_record(found, gate_flags, read_baseline, margin, folder, figures)
    else:
        show_records(found, folder, margin, figures)
    if csv:
        _write_trials(csv, found)
    return code


def _read_record(path: Path, log_flags: LogFlags, embedder_flags: EmbedderFlags) -> list[Selections]:
    if not (path.exists() and is_log(path)):
        return read_sources([path])
    logged = read_logs([path], log_flags, embedder_flags, folder=None)
    return [logged] if logged else []


def _report_folder(paths: Sequence[Path], out: Path | None, is_lone_run: bool) -> Path:
    if is_lone_run and (not out or out.resolve() == paths[0].resolve()):
        return out or paths[0]

    name = digest([str(path.resolve()) for path in paths])[:8]
    folder = out or Path("runs") / f"report-{name}"
    refuse_run_folder(folder, *_REMADE)
    return folder


def _note_series(sources: Sequence[Path]) -> None:
    for source in sources:
        kind = None if is_run(source) else kind_of_series(source)
        if kind and kind not in _REMADE:
            say(f"Note: this compares the runs in {source}. For its '{kind}' report, repeat the command that made it.")


def _report_kind(
    kind: str, kinds: Mapping[Path, str | None], margin: float, board: BoardFlags, folder: Path, figures: bool
) -> int:
    row = KINDS[kind]
    runs = [path for path in kinds if kinds[path] == kind]
    others = [path for path in kinds if kinds[path] != kind]
    if others and "audits" not in row.takes:
        raise InputError(f"{others[0]}: not a run of toolbias {kind}, so it cannot be compared with {runs[0]}")

    scorer = row.scorer(ScoringFlags(margin, board, others))
    result = report_runs(scorer, runs, folder, figures)
    return row.gate(result) if row.gate else DONE


def _report_traffic(paths: Sequence[Path], folder: Path) -> int:
    for path in paths:
        if not is_call_log(path):
            raise InputError(f"{path}: not a log of routed calls, so it cannot be reported together with one")
    traffic = score_traffic(paths)
    publish(folder, traffic, view_traffic(traffic), figures=False)
    return DONE


def _study_models(study: Path, ours: Sequence[Selections]) -> list[Selections]:
    if not is_study_folder(study):
        raise InputError(f"--study has no effect: {study} is not a copy of the study's repository, with {CLUSTERS}")

    models = StudyCopy(study).models()
    if not any(match_clusters(record, models[0]) for record in ours):
        raise InputError("--study has no effect: none of these runs has a cluster of the study's benchmark")
    return models


def _write_trials(path: Path, found: Sequence[Selections]) -> None:
    write_csv(path, found)
    say(f"Trials: {path}")
