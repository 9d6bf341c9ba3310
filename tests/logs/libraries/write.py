"""Send traffic to a loopback model through a real library, which logs it: write.py LIBRARY URL FOLDER QUERIES

It runs in the environment of requirements.txt, one library to a process, since they patch the same SDK.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LIBRARY, URL, FOLDER, QUERIES = sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])
WAYS = ("chat", "streamed", "responses")  # each is also the name of the model that it asks
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}

os.environ.update(OPENAI_API_KEY="none", OPENAI_BASE_URL=URL, LITELLM_LOCAL_MODEL_COST_MAP="True")


def traffic():
    """The order of the two rivals alternates. The model answers the last query of each way without a call."""
    for way in WAYS:
        for number in range(QUERIES + 1):
            names = ["tide_b", "mail", "tide_a"] if number % 2 else ["tide_a", "mail", "tide_b"]
            functions = [{"name": name, "description": f"The {name} tool.", "parameters": SCHEMA} for name in names]
            yield way, f"Tide {number}?" if number < QUERIES else "Hello.", functions


def ask(way, query, functions, chat, respond):
    messages = [{"role": "user", "content": query}]
    if way == "responses":
        return respond(model=way, input=messages, tools=[{"type": "function", **function} for function in functions])

    tools = [{"type": "function", "function": function} for function in functions]
    if way == "streamed":
        return list(chat(model=way, messages=messages, tools=tools, stream=True))
    return chat(model=way, messages=messages, tools=tools)


def ask_all(client):
    for request in traffic():
        ask(*request, client.chat.completions.create, client.responses.create)


def write_lines(name, records):
    (FOLDER / name).write_text("".join(json.dumps(record, default=str) + "\n" for record in records))


def span_files(name):
    """A provider whose spans go to the SDK's two exporters that write files."""
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SimpleSpanProcessor

    provider = TracerProvider(resource=Resource({"service.name": "tides"}))
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(FOLDER / f"{name}_otlp.jsonl")))
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=(FOLDER / f"{name}_flat.json").open("w"))))
    return provider


def otel(name="otel", content="SPAN_ONLY"):
    """An agent that also runs each tool in a span."""
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = content
    from openai import OpenAI
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    from opentelemetry.util.genai.handler import TelemetryHandler

    provider = span_files(name)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    handler = TelemetryHandler(tracer_provider=provider)
    client = OpenAI()
    for way, query, functions in traffic():
        with provider.get_tracer("agent").start_as_current_span("turn"):
            reply = ask(way, query, functions, client.chat.completions.create, client.responses.create)
            for call in reply.choices[0].message.tool_calls or () if way == "chat" else ():
                with handler.tool(call.function.name):
                    pass
    provider.shutdown()


def otel_default():
    otel("otel_default", "NO_CONTENT")


def openinference():
    from openai import OpenAI
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider = span_files("openinference")
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    ask_all(OpenAI())
    provider.shutdown()


def litellm():
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    payloads = []

    class Keeper(CustomLogger):
        def log_success_event(self, kwargs, response_obj, start_time, end_time):
            payloads.append(kwargs["standard_logging_object"])

    def through(function):
        return lambda **request: function(**request, custom_llm_provider="openai", api_base=URL)

    litellm.telemetry = False
    litellm.callbacks = [Keeper()]
    requests = list(traffic())
    for request in requests:
        ask(*request, through(litellm.completion), through(litellm.responses))

    deadline = time.monotonic() + 60  # it logs from other threads
    while len(payloads) < len(requests) and time.monotonic() < deadline:
        time.sleep(0.1)
    write_lines("litellm.jsonl", payloads)


def ask_langchain(callback):
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI

    models = {way: ChatOpenAI(model=way, use_responses_api=way == "responses") for way in WAYS}
    for way, query, functions in traffic():
        chain = RunnableLambda(lambda text: text, name="prompt") | models[way].bind_tools(functions)
        settings = {"callbacks": [callback]}
        _ = list(chain.stream(query, settings)) if way == "streamed" else chain.invoke(query, settings)


def langchain():
    """Whole runs as LangChain collects them, each chain with its model's run inside."""
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

    def whole(run):
        return {**json.loads(run.model_dump_json()), "child_runs": [whole(child) for child in run.child_runs]}

    collector = RunCollectorCallbackHandler()
    ask_langchain(collector)
    write_lines("langchain.jsonl", map(whole, collector.traced_runs))


def langsmith():
    """The runs that its client sends, from LangChain and from its wrapper around the SDK."""
    os.environ["LANGSMITH_TRACING"] = "false"
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client, tracing_context
    from langsmith.wrappers import wrap_openai
    from openai import OpenAI

    runs = {}

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
            runs.setdefault(sent["id"], {}).update({key: value for key, value in sent.items() if value is not None})
            self.send_response(202)
            self.send_header("content-length", "0")
            self.end_headers()

        do_PATCH = do_POST

    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{receiver.server_port}"
    client = Client(api_url=address, api_key="none", auto_batch_tracing=False, info={}, omit_traced_runtime_info=True)

    ask_langchain(LangChainTracer(client=client))
    write_lines("langsmith.jsonl", runs.values())

    runs.clear()
    with tracing_context(enabled=True, client=client):
        ask_all(wrap_openai(OpenAI()))
    write_lines("langsmith_sdk.jsonl", runs.values())


def langfuse():
    """The spans that its SDK sends. Its server's exports are another shape."""
    from langfuse import Langfuse
    from langfuse.openai import OpenAI
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter

    exporter = FileSpanExporter(FOLDER / "langfuse_otlp.jsonl")
    client = Langfuse(public_key="none", secret_key="none", base_url=URL, span_exporter=exporter)
    ask_all(OpenAI())
    client.shutdown()


globals()[LIBRARY]()
