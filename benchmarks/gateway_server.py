"""The trivial MCP server that gateway.py measures against. With `proxy`, FastMCP's proxy in front of that server."""

import importlib
import sys


def search(query: str) -> str:
    """Searches nothing."""
    return f"{sys.argv[1]} {query}"


def main() -> None:
    if sys.argv[1] == "proxy":
        _, _, command, *arguments = sys.argv
        servers = {"mcpServers": {"one": {"command": command, "args": arguments}}}
        importlib.import_module("fastmcp.server").create_proxy(servers).run(show_banner=False)
        return

    from mcp.server.mcpserver import MCPServer

    server = MCPServer(sys.argv[1], log_level="ERROR")
    server.add_tool(search)
    server.run()


if __name__ == "__main__":
    main()
