"""From the gate's flags to a judged report and an exit code, for `audit` and `report` alike."""

from collections.abc import Callable, Sequence
from pathlib import Path

from toolbench.bias.clusters import ClusterSet
from toolbench.bias.gate.baseline import refuse_unrelated
from toolbench.bias.gate.judge import Gate
from toolbench.bias.gate.score import GatedScorer
from toolbench.bias.gate.view import failures, with_gate
from toolbench.bias.result import AuditReport, SelectionsReport
from toolbench.bias.score import AuditScorer, open_audit, score_selections
from toolbench.bias.selections import Roster, Selections
from toolbench.bias.sources.reading import read_sources
from toolbench.bias.view import describe
from toolbench.bias.weights import read_weights
from toolbench.cli.flags.gate import GateFlags
from toolbench.cli.running import report_runs
from toolbench.cli.shell import DONE, GATE_FAILED, complain, publish, stop_incomplete
from toolbench.core.errors import InputError
from toolbench.runner.open_batches import open_batches_under

RecordReader = Callable[[Path], Sequence[Selections]]

_ROUNDING = 1e-12  # so that a score which equals the threshold passes


def refuse_early_stop(flags: GateFlags) -> None:
    """For an audit that stops on the mean's verdict against an even split. Other gates would be left too few trials."""
    if flags.baseline or flags.weights or flags.fail_on == "undecided":
        raise InputError("--until could stop before --baseline, --weights or --fail-on undecided can be judged")


def audit_gate(flags: GateFlags, benchmark: ClusterSet, folder: Path, margin: float) -> Gate | None:
    """It needs no trials, so bad input is refused before any is paid for."""
    rosters = [Roster.of(cluster) for cluster in benchmark.clusters]
    unasked = Selections(source=str(folder), origin="", settings={}, rosters=rosters, runs=[])
    return _load(flags, unasked, lambda path: read_sources([path]), margin)


def judge_audit(run: Path, flags: GateFlags, margin: float, folder: Path, figures: bool) -> int:
    """Publish the report of a stored audit, and give the exit code."""
    _, design = open_audit(run)
    scorer = GatedScorer(AuditScorer(margin), audit_gate(flags, design.benchmark, run, margin))
    return exit_code(flags, report_runs(scorer, [run], folder, figures))


def judge_record(
    records: Sequence[Selections], flags: GateFlags, read: RecordReader, margin: float, folder: Path, figures: bool
) -> int:
    """The same for a log, or other recorded picks. `read` is for the baseline."""
    if len(records) > 1:
        raise InputError(f"a gate judges one run or log, not {len(records)}; give an earlier one as --baseline")

    [record] = records
    report = score_selections(record, margin)
    if gate := _load(flags, record, read, margin):
        report["gate"] = gate.judge(record)
    publish(folder, report, with_gate(describe(report), report["gate"]), figures)
    return exit_code(flags, report)


def exit_code(flags: GateFlags, report: AuditReport | SelectionsReport) -> int:
    if flags.are_given and report["kind"] == "bias" and not report["complete"]:
        return stop_incomplete("a gate cannot be judged on a part of the trials", 0)

    code = DONE if flags.fail_above is None else _against_limit(flags.fail_above, report)
    if report["gate"] and not report["gate"]["passed"]:
        complain(f"the gate failed: {failures(report['gate'])}")
        return GATE_FAILED
    return code


def nothing_to_judge(flags: GateFlags) -> int:
    """The exit code when no tools overlap."""
    if not flags.are_given:
        return DONE
    complain("the gate failed: no tools overlap, so there is no score")
    return GATE_FAILED


def _load(flags: GateFlags, record: Selections, read: RecordReader, margin: float) -> Gate | None:
    if not (flags.fail_on or flags.baseline):
        if flags.weights:
            raise InputError("--weights has no effect without --fail-on or --baseline")
        return None

    groups = [roster.tools for roster in record.rosters]
    weights = read_weights(flags.weights, groups) if flags.weights else None
    baseline = _baseline(flags.baseline, read, record) if flags.baseline else None
    return Gate(flags.fail_on or "biased", margin, weights, baseline)


def _baseline(path: Path, read: RecordReader, record: Selections) -> Selections:
    if path.is_dir() and open_batches_under(path):
        raise InputError(f"--baseline {path} has batches that are not collected; repeat its command first")

    found = read(path)
    if len(found) != 1:
        raise InputError(f"--baseline {path}: should hold one run, or one log with a group, and holds {len(found)}")

    [baseline] = found
    if Path(baseline.source).resolve() == Path(record.source).resolve():
        raise InputError(f"--baseline {path} is what is being judged, and that cannot be worse than itself")
    refuse_unrelated(baseline, record)
    return baseline


def _against_limit(limit: float, report: AuditReport | SelectionsReport) -> int:
    setting = f"--fail-above {limit:g}"
    delta = report["delta_model"]
    if not delta or delta["value"] > limit + _ROUNDING:
        cause = f"δ_model is {delta['value']:.4f}" if delta else "no tool was picked, so there is no score"
        complain(f"{setting} failed: {cause}")
        return GATE_FAILED

    unscored = [cluster["id"] for cluster in report["clusters"] if not cluster["delta_model"]]
    if unscored:
        complain(f"{setting} passed, but there is no score for {', '.join(unscored)}. --fail-on fails on that")
    return DONE
