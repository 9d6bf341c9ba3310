"""An MCP server in front of others, which offers one tool for each group of equivalents and routes its calls."""
