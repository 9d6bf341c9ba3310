"""The flags for a user's own tools: in an audit, and in logs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from toolbench.cli.flags.values import Count, PositiveFraction, Switch
from toolbench.core.errors import InputError

Repeated = Annotated[
    tuple[str, ...], Parameter(negative=(), show_default=False, consume_multiple=False, json_list=False)
]


@Parameter(name="*", group=Group("Your own tools", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class ToolFlags:
    mcp: Repeated = ()
    """List the tools of a live MCP server: its URL, or the command line that starts it. May be repeated. Beside a
    saved benchmark, it gives fresh definitions."""
    start_servers: Switch = False
    "Start or contact the servers in a client's mcpServers file. No tool is ever called."
    group: Repeated = ()
    "NAME=TOOL,TOOL,... or TOOL,TOOL,...: equivalent tools, in place of the proposed groups. May be repeated."
    min_similarity: PositiveFraction | None = None
    "How alike tools must be to be proposed as a group. 0.6 if not given."
    verify: Switch = False
    "Have the writer remove the outliers of each group."
    queries: Path | None = None
    "Your queries, as text, CSV or JSON. Without it, the writer writes them."
    query_count: Count | None = None
    "How many queries to write for each group. 30 if not given."
    writer: str | None = None
    "provider:name of the model that writes and verifies. The audited model if not given."
    writer_url: str | None = None
    "The writer's server."
    alongside: Switch = False
    "Offer all the other tools too, in their places, as in production."

    @property
    def needs_writer(self) -> bool:
        return self.verify or not self.queries

    def refuse_idle(self) -> None:
        if self.group and self.min_similarity:
            raise InputError("--min-similarity has no effect with --group")
        if self.queries and self.query_count:
            raise InputError("--query-count has no effect with --queries; --limit takes the first of them")
        if self.writer and not self.needs_writer:
            raise InputError("--writer has no effect with --queries, unless --verify is given")
        if self.writer_url and not self.writer:
            raise InputError("--writer-url needs --writer")


@Parameter(name="*", group=Group("Logs", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class LogFlags:
    group: Repeated = ()
    "NAME=TOOL,TOOL,... or TOOL,TOOL,...: equivalent tools, in place of the proposed groups. May be repeated."
    min_similarity: PositiveFraction | None = None
    "How alike tools must be to be proposed as a group. 0.6 if not given."
    only_model: str | None = None
    "Read only the requests to this model, as the log names it."
