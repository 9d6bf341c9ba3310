"""A real MCP server that lists one tool a page. Arguments: how its pages end, and a socket if it is to serve HTTP."""

import os
import sys
from pathlib import Path

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

NAMES = ["tide.lookup", "tide_lookup", "get_tides"]
CURSORS = [None, "", "last"]  # an empty cursor is a real one


async def list_tools(context, params):
    page = CURSORS.index(params and params.cursor)
    tool = types.Tool(
        name=NAMES[page], description=os.environ.get("WORDING", "Tide times."), input_schema={"type": "object"}
    )
    following = [*CURSORS[1:], "last" if sys.argv[1] == "loop" else None]
    return types.ListToolsResult(tools=[tool], next_cursor=following[page])


async def call_tool(context, params):
    Path("a tool was called").touch()
    return types.CallToolResult(content=[])


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


server = Server("harbour", on_list_tools=list_tools, on_call_tool=call_tool)

if __name__ == "__main__":
    if len(sys.argv) > 2:
        import uvicorn

        uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[2]), log_level="error")
    else:
        anyio.run(serve_stdio)
