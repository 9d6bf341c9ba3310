"""One request and its reply, as each source records them. These are written from documentation and source code."""

import json

from tests.logs.traffic import ARGUMENTS, CHUNKS, SCHEMA, bodies, function, sse

PORT = json.loads(ARGUMENTS)


def wire(name, streamed=None):
    def write(number, order, pick):
        request, response = bodies(number, order, pick, name)
        return {"request": request, "response": streamed(CHUNKS[name](response)) if streamed else response}

    return write


def genai_attributes(number, order, pick):
    said = [{"role": "user", "parts": [{"type": "text", "content": f"Tide {number}?"}]}]
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "tool_call", "name": pick, "arguments": PORT}]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.tool.definitions": [{"type": "function", **function(name)} for name in order],
        "gen_ai.input.messages": said,
        "gen_ai.output.messages": [{"role": "assistant", "parts": parts}],
    }


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": any_value(item)} for key, item in value.items()]}}
    return {"stringValue": value}


def otlp_event(*trial):
    attributes = any_value(genai_attributes(*trial))["kvlistValue"]["values"]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"attributes": attributes}]}]}]}


def genai_nested(*trial):
    nested = {}
    for key, value in genai_attributes(*trial).items():
        _, group, name = key.split(".")
        nested.setdefault(group, {})[name] = value
    return {"attributes": {"gen_ai": nested}}


def openllmetry(number, order, pick):
    attributes = {
        "gen_ai.request.model": "m",
        "gen_ai.prompt.0.role": "user",
        "gen_ai.prompt.0.content": f"Tide {number}?",
        "gen_ai.completion.0.role": "assistant",
        "gen_ai.completion.0.tool_calls.0.name": pick,
        "gen_ai.completion.0.tool_calls.0.arguments": ARGUMENTS,
    }
    for place, name in enumerate(order):
        attributes[f"llm.request.functions.{place}.name"] = name
        attributes[f"llm.request.functions.{place}.parameters"] = json.dumps(SCHEMA)
    return {"attributes": attributes}


def openinference(number, order, pick):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
    schemas = [json.dumps({"type": "function", "function": function(name)}) for name in order]
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "m",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": f"Tide {number}?",
        **{f"llm.tools.{place}.tool.json_schema": schema for place, schema in enumerate(schemas)},
        f"{call}.name": pick,
        f"{call}.arguments": ARGUMENTS,
    }
    return {"attributes": dict(sorted(attributes.items()))}


def phoenix_frame(number, order, pick):
    calls = [{"tool_call.function.name": pick, "tool_call.function.arguments": ARGUMENTS}]
    return {
        "span_kind": "LLM",
        "context.span_id": f"{number:016x}",
        "attributes.llm.model_name": "m",
        "attributes.llm.tools": [{"tool.json_schema": function(name)} for name in order],
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": f"Tide {number}?"}],
        "attributes.llm.output_messages": [{"message.role": "assistant", "message.tool_calls": calls}],
    }


def langfuse_export(number, order, pick):
    request, _ = bodies(number, order, pick)
    definitions = {name: json.dumps({"description": "", "parameters": json.dumps(SCHEMA)}) for name in sorted(order)}
    return {
        "type": "GENERATION",
        "provided_model_name": "m",
        "input": json.dumps({"messages": request["messages"], "tools": request["tools"]}),
        "tool_definitions": definitions,
        "tool_calls": [json.dumps({"id": "call_0", "arguments": ARGUMENTS, "type": "function", "index": 0})],
        "tool_call_names": [pick],
    }


def langfuse_page(number, order, pick):
    request, response = bodies(number, order, pick)
    listed = [{"role": "tool", "content": tool} for tool in request["tools"]]
    output = response["choices"][0]["message"]
    return {"data": [{"type": "GENERATION", "model": "m", "input": request["messages"] + listed, "output": output}]}


def langchain(number, order, pick):
    def message(kind, **fields):
        return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}

    tools = [{"name": name, "description": "Tides.", "input_schema": SCHEMA} for name in order]
    return {
        "run_type": "llm",
        "inputs": {"messages": [[message("HumanMessage", content=f"Tide {number}?")]]},
        "extra": {"invocation_params": {"model_name": "m", "tools": tools}},
        "outputs": {
            "generations": [[{"message": message("AIMessage", content="", tool_calls=[{"name": pick, "args": PORT}])}]]
        },
    }


def litellm(number, order, pick):
    request, response = bodies(number, order, pick)
    settings = {"tools": request["tools"]}
    return {"model": "m", "messages": request["messages"], "model_parameters": settings, "response": response}


def converse(number, order, pick):
    specs = [{"toolSpec": {"name": name, "description": "Tides.", "inputSchema": {"json": SCHEMA}}} for name in order]
    request = {
        "messages": [{"role": "user", "content": [{"text": f"Tide {number}?"}]}],
        "toolConfig": {"tools": [*specs, {"cachePoint": {"type": "default"}}], "toolChoice": {"auto": {}}},
    }
    content = [{"text": "I will look."}, {"toolUse": {"toolUseId": "t", "name": pick, "input": PORT}}]
    response = {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": "tool_use"}
    return {"modelId": "m", "input": {"inputBodyJson": request}, "output": {"outputBodyJson": response}}


def converse_stream(number, order, pick):
    events = [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": {"toolUseId": "t", "name": pick}}}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": {"input": ARGUMENTS}}}},
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": {"inputTokens": 3}}},
    ]
    return {**converse(number, order, pick), "output": {"outputBodyJson": events}}


SHAPES = {
    **{name: wire(name) for name in CHUNKS},
    **{f"{name}, as chunks": wire(name, list) for name in CHUNKS},
    **{f"{name}, as events": wire(name, sse) for name in CHUNKS},
    "GenAI at the top": genai_attributes,
    "GenAI nested": genai_nested,
    "GenAI event": otlp_event,
    "OpenLLMetry": openllmetry,
    "OpenInference": openinference,
    "Phoenix frame": phoenix_frame,
    "Langfuse export": langfuse_export,
    "Langfuse page": langfuse_page,
    "LangChain": langchain,
    "LiteLLM": litellm,
    "Converse": converse,
    "Converse stream": converse_stream,
}
