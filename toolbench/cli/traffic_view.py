"""The report on a log of routed calls. It is here because the gateway itself loads no reporting."""

from toolbench.core.text import count
from toolbench.gateway.traffic import GroupTraffic, MemberTraffic, TrafficReport
from toolbench.report.document import Document, Finding, Section, Table

_CLOSE = 0.005  # of the calls
_ROUNDING = 2  # calls by which whole turns may miss a target
_COLUMNS = ("Provider", "Calls", "Share", "Target", "Failures", "Failovers", "Passed over", "Median ms", "95% ms")
_LEGEND = (
    "Calls, shares and times count the calls that were answered well. A failover is a failure after which a sibling "
    "was tried. A provider is passed over when it cannot express a call's arguments."
)


def view_traffic(report: TrafficReport) -> Document:
    groups = report["groups"]
    calls = sum(group["calls"] for group in groups)
    unreadable = report["unreadable_lines"]
    return Document(
        title="Routed calls",
        subtitle=f"{count(calls, 'call')} from {report['start']} to {report['end']}",
        findings=[_finding(group) for group in groups],
        warnings=[f"Not counted: {count(unreadable, 'line')} that could not be read."] if unreadable else [],
        notes=[_LEGEND],
        sections=[_section(group) for group in groups],
    )


def _finding(group: GroupTraffic) -> Finding:
    gap = group["largest_gap"]
    detail = (
        f"Of {count(group['calls'], 'call')}, {group['answered']:,} were answered, {group['rescued']:,} of them after "
        f"a failover. {group['failed']:,} failed, {group['refused']:,} found no provider that could take them, and "
        f"{group['cancelled']:,} were cancelled."
    )
    if gap is None:
        return Finding(group["group"], "loss", "No call was answered.", detail)

    is_on_target = gap <= max(_CLOSE, _ROUNDING / group["answered"])
    headline = f"The share that is furthest from its target is {100 * gap:.1f} points from it."
    return Finding(group["group"], "fair" if is_on_target else "uneven", headline, detail)


def _section(group: GroupTraffic) -> Section:
    table = Table(_COLUMNS, [_row(member) for member in group["members"]])
    return Section(group["group"], tables=[table], in_terminal=True)


def _row(member: MemberTraffic) -> list[str]:
    failures = ", ".join(f"{number:,} {outcome}" for outcome, number in member["failures"].items())
    return [
        member["member"],
        f"{member['calls']:,}",
        _figure(member["share"], ".1%"),
        _figure(member["target"], ".1%"),
        failures or "0",
        f"{member['failovers']:,}",
        f"{member['passed_over']:,}",
        _figure(member["median_ms"], ",.1f"),
        _figure(member["p95_ms"], ",.1f"),
    ]


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
