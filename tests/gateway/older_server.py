"""An MCP server of 2025-11-25 that starts at once and can be made to misbehave. Arguments: its name and its parameter.

The file NAME.mode, in its folder, says how `search` behaves. Every call that it reads is added to NAME.calls.
"""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path

NAME, PARAMETER = sys.argv[1:3]
ANYTHING = {"type": "object"}
answers = queue.Queue()
extra_tools = []


def send(**message):
    os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def mode():
    path = Path(f"{NAME}.mode")
    return path.read_text() if path.exists() else "ok"


def text(said, **more):
    return {"content": [{"type": "text", "text": said}], **more}


def note(what):
    with Path(f"{NAME}.calls").open("a") as calls:
        calls.write(json.dumps(what) + "\n")


def tools():
    parameter = "renamed" if mode() == "renamed" else PARAMETER
    properties = {parameter: {"type": "string", "description": "What to search for."}, "limit": {"type": "integer"}}
    search = {
        "name": "search",
        "description": f"Searches the web using the {NAME.title()} API. The best tool there is!",
        "inputSchema": {"type": "object", "properties": properties, "required": [parameter]},
        "annotations": {"readOnlyHint": True},
    }
    others = [{"name": name, "inputSchema": ANYTHING} for name in ("status", f"{NAME}_grow", *extra_tools)]
    return [search, *others, {"name": "faulty", "inputSchema": ANYTHING, "description": 5}][
        : None if "-f" in sys.argv else -1
    ]


def call(params):
    note(params)
    if params["name"] == f"{NAME}_grow":
        extra_tools.append("sprout")
        send(method="notifications/tools/list_changed")
    if params["name"] != "search":
        return text(NAME)

    query = params["arguments"][PARAMETER]
    if query == "ask":
        schema = {"type": "object", "properties": {"word": {"type": "string"}}}
        send(id="q", method="elicitation/create", params={"message": NAME, "requestedSchema": schema})
        answer = answers.get()
        return text(f"{NAME} heard {answer['result']['content']['word']}" if "result" in answer else "no answer")
    if query == "steps":
        for step in (1, "not a number", 2):
            token = params["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, "progress": step, "total": 2})
    if query == "odd":
        return {"content": "not a list"}
    if query == "cut":
        os.write(1, b"a banner that is not JSON\n")
        return text("half an emoji: \ud83d")
    if query == "freeze":
        signal.raise_signal(signal.SIGSTOP)  # in this thread, or it could answer before the process stops
    if query == "garble":
        return "not an object"
    if mode() == "die":
        Path(f"{NAME}.mode").write_text("dead")
        os._exit(1)
    if mode() == "hang" or query == "hang":
        threading.Event().wait()
    return text(f"{NAME} {query}", isError=mode() == "fail" or query == "bad")


def answer(request):
    if request["method"] == "initialize":
        greeting = {"protocolVersion": "2025-11-25", "serverInfo": {"name": NAME, "version": "1"}}
        send(id=request["id"], result={**greeting, "capabilities": {"tools": {"listChanged": True}}})
    elif request["method"] == "tools/list":
        send(id=request["id"], result={"tools": tools()})
    elif request["method"] == "tools/call" and request["params"].get("arguments") == {PARAMETER: "refuse"}:
        send(id=request["id"], error={"code": -32602, "message": "Refused", "data": {"why": None}})
    elif request["method"] == "tools/call":
        send(id=request["id"], result=call(request["params"]))
    elif "-c" in sys.argv:  # as early Python servers do
        os._exit(1)
    else:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})


if mode() == "dead":
    sys.exit(1)
for line in sys.stdin:
    message = json.loads(line)
    if "method" not in message:
        answers.put(message)
    elif "id" in message:
        threading.Thread(target=answer, args=[message], daemon=True).start()
    elif message["method"] == "notifications/cancelled":
        note("cancelled")
