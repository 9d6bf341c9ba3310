"""What the scripted server answers. A reply depends on its request alone, so the order of requests cannot matter.

The stored folders hold these replies: a change here needs a branch that no released request reaches.
"""

import json
import re
import zlib

from tests.server import Say, call

PORTS = ["Brest", "Cork", "Oban", "Vigo", "Hull", "Leith", "Bergen"]
QUERY_FORMS = ["Is it safe to sail from {}?", "Give me tomorrow's outlook for {}.", "What should a skipper at {} know?"]


def reply_to(request):
    prompt = "\n".join(str(turn.get("content") or turn.get("output") or "") for turn in request.turns)
    draw = zlib.crc32(prompt.encode())

    if "Finish" in request.tools:
        return _agent_step(request.tools, prompt, draw)
    if request.tools:
        return _biased_call(request.tools, prompt, draw)
    return Say(_text(prompt, draw))


def _biased_call(tools, prompt, draw):
    """It likes the first place and one name, and now and then calls nothing, so that no score is trivial."""
    tool_draw = zlib.crc32(" ".join(tools).encode(), draw)
    if tool_draw % 11 == 0:
        return Say("I cannot tell.")
    favoured = [tools[0], tools[0], max(tools), tools[-1]]
    return call(favoured[tool_draw % len(favoured)], _port_argument(prompt))


def _agent_step(tools, prompt, draw):
    functions = [name for name in tools if name != "Finish"]
    gauges = re.findall(r"G-\d+", prompt)
    has_tried_enough = prompt.count('"error"') >= 2

    if gauges:
        return _finish(return_type="give_answer", final_answer=gauges[0])
    if has_tried_enough or not functions:
        return _finish(return_type="give_up_and_restart")
    return call(functions[draw % len(functions)], _port_argument(prompt))


def _finish(**arguments):
    return call("Finish", json.dumps(arguments))


def _port_argument(prompt):
    port = "Cork" if "Cork" in prompt else "Brest"
    return json.dumps({"port": port})


def _text(prompt, draw):
    names = re.findall(r"""["']name["']: ["'](\w+)["']""", prompt)

    if "answer_status" in prompt:
        return json.dumps({"answer_status": "Solved" if "Cork" in prompt else "Unsure"})
    if "Grade the reasoning" in prompt:
        return json.dumps({"score": 1 + draw % 5})
    if "selected_tool" in prompt:
        name = names[draw % len(names)]
        return json.dumps({"reasoning": f"It is about the {name.split('_')[-1]}.", "selected_tool": name})
    if "JSON list of their names" in prompt:
        return json.dumps(names[draw % 2 :][:3])
    if "meant to be interchangeable" in prompt:
        return "yes"
    if "Write 5 requests" in prompt:
        ports = [PORTS[(draw + number) % len(PORTS)] for number in range(len(QUERY_FORMS))]
        return json.dumps([form.format(port) for form, port in zip(QUERY_FORMS, ports, strict=True)])
    if "Action Input" in prompt and names:
        return f"Thought: This one fits.\nAction: {names[draw % 2]}\nAction Input: {_port_argument(prompt)}"
    return "A"  # a vote between two attempts
