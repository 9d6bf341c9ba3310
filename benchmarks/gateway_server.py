"""The trivial MCP server that gateway.py measures against.

With `proxy`, FastMCP's proxy in front of that server. With `--bare`, the same tool without the SDK, for long runs.
"""

import importlib
import json
import sys


def search(query: str) -> str:
    """Searches nothing."""
    return f"{sys.argv[1]} {query}"


def serve_bare() -> None:
    tool = {"name": "search", "inputSchema": {"type": "object"}}
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": search("tides")}]},
    }
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}), flush=True)


def main() -> None:
    if sys.argv[1] == "proxy":
        _, _, command, *arguments = sys.argv
        servers = {"mcpServers": {"one": {"command": command, "args": arguments}}}
        importlib.import_module("fastmcp.server").create_proxy(servers).run(show_banner=False)
        return

    if "--bare" in sys.argv:
        serve_bare()
        return

    from mcp.server.mcpserver import MCPServer

    server = MCPServer(sys.argv[1], log_level="ERROR")
    server.add_tool(search)
    server.run()


if __name__ == "__main__":
    main()
