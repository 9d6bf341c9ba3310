"""Tool definitions, from files and from live MCP servers."""
