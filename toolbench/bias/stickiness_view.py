"""Stickiness and switching in words and tables."""

from collections.abc import Iterator, Sequence

from toolbench.bias.result import ComparedRun, ConversationScores, FollowUp
from toolbench.report.document import Section, Table
from toolbench.report.numbers import span, with_interval

_TITLE = "In conversations"
_MEANING = (
    "Stickiness is the share of picks that stay with the tool which the conversation called last, after that call "
    "worked. Switching is the share that go to a rival after it failed. Trials that picked no rival do not count."
)


def in_conversations(report: ConversationScores) -> Iterator[Section]:
    """Nothing is yielded unless some query has called a tool of its cluster."""
    measures = _measures(report)
    if not measures:
        return

    rows = []
    for name, measure in measures.items():
        conversations = f"{measure['conversations']:,}"
        rows.append([name, f"{measure['value']:.3f}", span(measure), f"{measure['null']:.3f}", conversations])
    tables = [Table(["Measure", "Value", "95% interval", "Ignoring the call", "Conversations"], rows)]

    clusters = dict.fromkeys(cluster for measure in measures.values() for cluster in measure["clusters"])
    if len(clusters) > 1:
        rows = [[name, *(with_interval(each["clusters"].get(name)) for each in measures.values())] for name in clusters]
        tables.append(Table(["Cluster", *measures], rows))
    yield Section(_TITLE, [_MEANING], tables, in_terminal=True)


def conversations_compared(runs: Sequence[ComparedRun]) -> Iterator[Section]:
    scored = [run for run in runs if _measures(run)]
    rows = [[run["label"], with_interval(run["stickiness"]), with_interval(run["switching"])] for run in scored]
    if rows:
        yield Section(_TITLE, [_MEANING], [Table(["Run", "Stickiness", "Switching"], rows)], in_terminal=True)


def uneven_use(report: ConversationScores) -> Iterator[str]:
    clusters = dict.fromkeys(cluster for measure in _measures(report).values() for cluster in measure["uneven"])
    if clusters:
        yield (
            f"The scored conversations did not use each tool equally often in {', '.join(clusters)}. There, a liking "
            "for a tool can pass for stickiness or switching, and those for provider bias."
        )


def _measures(report: ConversationScores) -> dict[str, FollowUp]:
    both = {"Stickiness": report["stickiness"], "Switching": report["switching"]}
    return {name: measure for name, measure in both.items() if measure}
