"""The flags of an audit whose tools are found by a search."""

from dataclasses import dataclass

from cyclopts import Group, Parameter

from toolbench.cli.flags.values import Count, Paths


@Parameter(name="*", group=Group("Tool search", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class RetrieverFlags:
    retriever: str | None = None
    """Search all the tools for each query, and offer what is found: bm25, regex, an embedding model as provider:name,
    or a .py file with search(query, tools, top_k). Without --model, the retriever is measured alone."""
    top_k: Count | None = None
    "How many tools a search shows. 5 if not given."
    catalogue: Paths = ()
    "More tools to search among: tool files, folders of them, or an api_metadata.json."
    retriever_url: str | None = None
    "The embedding server's address. compat: needs it."
