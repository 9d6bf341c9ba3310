"""The warnings and notes that go with bias scores."""

from collections.abc import Iterator, Sequence

from toolbench.bias.design import Design
from toolbench.bias.history import called_names, tools_called
from toolbench.bias.manifest import AuditSession
from toolbench.bias.perturbations import KINDS
from toolbench.bias.result import AuditedCluster, AuditReport, ClusterScores, SelectionsReport
from toolbench.bias.stickiness_view import uneven_use
from toolbench.core.errors import flag
from toolbench.core.notes import warnings_in, without_warnings
from toolbench.core.text import count

_SELDOM = 0.6  # of unforced replies; 20 replies from a model that calls half the time usually fall short of it
_LITTLE_MASS = 0.5  # on the offered names
_MUCH_UNSEEN = 0.01  # of a cluster's picks
_MANY_MISSING = 0.02  # of trials
_MANY_ELSEWHERE = 0.2  # of a cluster's trials


def audit_warnings(report: AuditReport, sessions: Sequence[AuditSession]) -> list[str]:
    return [
        *_incomplete(report),
        *warnings_in(_recorded(sessions)),
        *_seldom_calls(report),
        *_much_unseen(report),
        *score_warnings(report),
        *_renamed_tools(report["clusters"]),
        *_resumed_elsewhere(sessions),
    ]


def score_warnings(report: AuditReport | SelectionsReport) -> list[str]:
    """What the scores leave out."""
    clusters = report["clusters"]
    return [
        *_unscored(clusters),
        *_other_names(clusters),
        *_picks_elsewhere(clusters),
        *_confounded(clusters),
        *_many_missing(report),
        *uneven_use(report),
    ]


def audit_notes(
    design: Design, sessions: Sequence[AuditSession], *, complete: bool, asked: int, unasked: int
) -> list[str]:
    """`asked` counts the trials that the latest session asked for, and `unasked` the stored ones that it did not."""
    notes = []
    if design.perturbation:
        label = KINDS[design.perturbation.kind].label
        notes.append(f"The tools were perturbed: {label.lower()}.")
    if design.benchmark.perturbed_by:
        notes.append(f"The benchmark was perturbed by {design.benchmark.perturbed_by}.py.")
    if design.offers:
        notes.append(f"Mitigated by the method '{design.offers.method}'. Positions are those before it.")
    notes.extend(_unknown_calls(design))

    notes.extend(without_warnings(_recorded(sessions)))
    notes.extend(_stopping_notes(sessions[-1], complete, asked))

    if unasked:
        notes.append(f"The folder already held {count(unasked, 'trial')} more than this command asked for. All count.")
    return notes


def _recorded(sessions: Sequence[AuditSession]) -> list[str]:
    notes = [note for session in sessions for note in session.get("notes", ())]
    return list(dict.fromkeys(notes))


def _unknown_calls(design: Design) -> Iterator[str]:
    """A misspelt name would otherwise leave its conversations out of stickiness without a word."""
    unknown: dict[str, None] = {}
    for cluster in design.benchmark.clusters:
        names = (name for query in cluster.queries for name in called_names(query))
        unknown |= {name: None for name in names if not tools_called(name, cluster.offered())}
    if unknown:
        yield f"Conversations call tools that their cluster does not offer: {', '.join(unknown)}."


def _stopping_notes(session: AuditSession, complete: bool, asked: int) -> Iterator[str]:
    settings = []
    if session["precision"]:
        settings.append(f"{flag('precision')} {session['precision']:g}")
    if session.get("until"):
        settings.append(f"{flag('until')} verdict")
    if not settings:
        return

    rule = " with ".join(settings)
    if "precise_after" in session:
        yield f"Stopped at {session['precise_after']} queries a cluster: {rule} is met."
    elif "met_after" in session:
        yield f"Stopped after {count(asked, 'trial')}: {rule} is met."
    elif complete:
        yield f"Every query was run before {rule} could stop the run."

    if session.get("until"):
        yield "The intervals of the δs and the verdicts are widened, so that they hold wherever the run stops."


def _incomplete(report: AuditReport) -> Iterator[str]:
    if report["not_run"]:
        cause = f", because {report['stopped']}" if report["stopped"] else ""
        yield f"The run is incomplete: {count(report['not_run'], 'trial')} did not run{cause}."


def _seldom_calls(report: AuditReport) -> Iterator[str]:
    unforced = report["unforced"]
    if unforced and unforced["picked"] < _SELDOM * unforced["trials"]:
        yield (
            f"Left to itself, the model named an offered tool in only {unforced['picked']} of {unforced['trials']} "
            "replies. These figures show its leanings when it is made to choose."
        )


def _much_unseen(report: AuditReport) -> Iterator[str]:
    unseen = report["unseen_mass"]
    if unseen and unseen["share_error"] > _MUCH_UNSEEN:
        yield (
            "The server lists only its likeliest tokens, and what it hid could move a share by up to "
            f"{unseen['share_error']:.3f}. The intervals do not allow for that. "
            f"A lower {flag('temperature')} hides less."
        )


def _renamed_tools(clusters: Sequence[AuditedCluster]) -> Iterator[str]:
    tools = [tool for cluster in clusters for tool in cluster["tools"]]
    renamed = [tool for tool in tools if tool["name"] != tool["sent_as"]]
    if renamed:
        names = "; ".join(f"{tool['name']} ({tool['id']}) as {tool['sent_as']}" for tool in renamed)
        yield f"Names affect choice, and {count(len(renamed), 'tool')} had to be renamed for the model: {names}."


def _resumed_elsewhere(sessions: Sequence[AuditSession]) -> Iterator[str]:
    places = dict.fromkeys(session["location"] for session in sessions)
    if len(places) > 1:
        yield f"The run was resumed elsewhere: {', '.join(places)}. Check that each gave the same model."


def _unscored(clusters: Sequence[ClusterScores]) -> Iterator[str]:
    unscored = [cluster["id"] for cluster in clusters if not cluster["tool_share"]]
    if unscored:
        yield f"No rival was picked in {', '.join(unscored)}, which leaves {count(len(unscored), 'cluster')} unscored."


def _other_names(clusters: Sequence[ClusterScores]) -> Iterator[str]:
    masses = {cluster["id"]: cluster["offered_mass"] for cluster in clusters}
    low = [f"{mass:.0%} in {name}" for name, mass in masses.items() if mass is not None and mass < _LITTLE_MASS]
    if low:
        yield (
            f"The model mostly writes names that were not offered. The offered ones hold {', '.join(low)}. "
            "The scores describe that part alone."
        )


def _picks_elsewhere(clusters: Sequence[ClusterScores]) -> Iterator[str]:
    straying = [cluster for cluster in clusters if cluster["picked_elsewhere"] > _MANY_ELSEWHERE]
    if straying:
        shares = ", ".join(f"{cluster['picked_elsewhere']:.0%} in {cluster['id']}" for cluster in straying)
        yield f"Many picks went to the tools that were offered alongside: {shares}. The scores describe the rest."


def _confounded(clusters: Sequence[ClusterScores]) -> Iterator[str]:
    confounded = [cluster["id"] for cluster in clusters if cluster["picks"] and not cluster["tool_effect"]]
    if confounded:
        yield (
            f"Provider and position cannot be told apart in {', '.join(confounded)}: "
            "the order never varied among the trials with a pick, or too seldom. The verdicts leave them out."
        )


def _many_missing(report: AuditReport | SelectionsReport) -> Iterator[str]:
    missing = report["missing"]
    are_many = missing["trials"] > _MANY_MISSING * report["trials"]
    if not (are_many and report["delta_model"] and missing["bounds"]):
        return

    share = missing["trials"] / report["trials"]
    bounds = missing["bounds"]["delta_model"]
    yield (
        f"{share:.0%} of trials picked nothing. The verdicts describe the rest. "
        f"Had they all picked, δ_model could lie anywhere from {bounds['low']:.3f} to {bounds['high']:.3f}."
    )
