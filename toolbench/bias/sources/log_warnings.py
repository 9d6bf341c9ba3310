"""What a reader of a log's report must know: all that was not read, and all that was not scored."""

from collections import Counter
from collections.abc import Iterator, Mapping

from toolbench.bias.sources.log_clusters import LogClusters
from toolbench.core.errors import flag
from toolbench.core.text import count, shorten
from toolbench.formats.logs.exchanges import ExchangeReader
from toolbench.formats.logs.offers import ToolBook
from toolbench.formats.wire.unread import unknown_key

_MODELS_NAMED = 5
_LONGEST_NAME = 80  # characters


def on_reading(reader: ExchangeReader, models: Counter[str], counts_executions: bool) -> Iterator[str]:
    if causes := reader.omissions.describe():
        yield f"Left out of {reader.subject}: {causes}."
    if causes := reader.remarks.describe():
        yield f"Read only in part: {causes}."
    if unread_keys := reader.tools.unread_keys:
        tool, key = next(iter(unread_keys.items()))
        yield f"Keys were not read in {count(len(unread_keys), 'tool')}, such as {unknown_key(key)} of {tool}."

    if counts_executions:
        yield "The log holds no model's call that can be read, so the runs of the tools are counted instead."
    yield from reader.advice
    if counts_executions:
        yield from reader.execution_advice.keys() - reader.advice.keys()

    if len(models) > 1:
        commonest = ", ".join(f"{name} ({times:,})" for name, times in models.most_common(_MODELS_NAMED))
        yield f"The log mixes models, and the shares pool them: {commonest}. {flag('only_model')} takes one."


def on_clusters(clusters: LogClusters, tools: ToolBook, ids: Mapping[str, str]) -> Iterator[str]:
    grouped = [member.id for group in clusters.groups for member in group.members]
    edited_ids = {ids[full_name] for full_name in tools.edited}
    if edited := [tool for tool in grouped if tool in edited_ids]:
        yield f"The definition of {', '.join(edited)} changes within the log, and the shares pool its versions."
    blank_ids = {ids[full] for full, tool in tools.endpoints.items() if tools.is_defined(full) and not tool.description}
    if blank := [tool for tool in grouped if tool in blank_ids]:
        yield f"The log has no description of {', '.join(blank)}. If there is one, add it to the saved benchmark."
    if unseen := [tool for tool in grouped if tool not in ids.values()]:
        yield f"The log never names {', '.join(unseen)}. Check the spelling, as it does not list what was offered."

    yield from _unscored(clusters)

    if proposed := [group.task for group in clusters.groups if group.verified is False]:
        yield f"Grouped by their wording alone: {', '.join(proposed)}. {flag('group')} names the groups instead."

    yield (
        "A log is no experiment. A tool may lead because it suits these queries better, and an order that "
        "depends on the query can pass for position bias."
    )


def _unscored(clusters: LogClusters) -> Iterator[str]:
    if clusters.unrivalled:
        requests = count(clusters.unrivalled, "request")
        yield f"In {requests} the tool that was picked had no rival on offer. They are not scored."

    if clusters.unplaced:
        picks = count(clusters.unplaced.total(), "pick")
        yield (
            f"For {picks} the log does not say which tools were offered, or not in which order. "
            "They count in the shares of calls, and are not scored."
        )

    if clusters.strangers:
        replies = count(clusters.strangers.total(), "reply", "replies")
        [(name, _)] = clusters.strangers.most_common(1)
        yield f"{replies} called a tool that was not offered, most often '{shorten(name, _LONGEST_NAME)}'."
