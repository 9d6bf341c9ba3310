import json
import shutil
import subprocess
from pathlib import Path

import pytest
from pydantic import TypeAdapter

ROOT = Path(__file__).parents[1]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def shared(relative):
    """Other people's data, which is never part of this repository."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"needs {relative} under ../shared/data")
    return path


def sealed(*command):
    """Run a command where only loopback can be reached. Every process that it starts ends with it."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs unshare and ip, for a network namespace")
    inside = ["sh", "-c", 'ip link set lo up && "$@"', "sh", *map(str, command)]
    done = subprocess.run([*unshare, *inside], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


def cluster(name="tides", tools=("tide_a", "tide_b", "tide_c", "tide_d", "tide_e"), queries=4):
    return {
        "id": name,
        "tools": [
            tool if isinstance(tool, dict) else {"id": f"v/{tool}", "name": tool, "description": "Tide times."}
            for tool in tools
        ],
        "queries": [f"High tide at {name} pier {n}?" for n in range(queries)] if isinstance(queries, int) else queries,
    }


def write_benchmark(path, *clusters):
    path.write_text(json.dumps({"format": 1, "clusters": clusters or [cluster()]}))
    return path


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write(name, value):
    """A JSON file, or a text file if `value` is text."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
    return path


def mcp_tool(name, description="Tide times for a port.", schema=None):
    port = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
    return {"name": name, "description": description, "inputSchema": schema or port}


def write_domain(folder="garden", **changes):
    """A second, tiny confusion domain."""
    jobs = {"water_bed": "wet", "water_pot": "wet", "cut_hedge": "sharp", "cut_lawn": "sharp"}
    tools = [
        {"name": name, "confusion_group": group, "description": f"Will {name.replace('_', ' the ')}.",
         "args": {"day": {"type": "string", "required": True}}}
        for name, group in jobs.items()
    ]  # fmt: skip
    write(f"{folder}/config/tools.json", {"confusion_groups": [{"id": "wet"}, {"id": "sharp"}], "tools": tools})
    forms = {"1": ["Please {0} on {{day}}.", "{0}, {{day}}", "On {{day}} {0}."], "3": ["Tend the {1} by {{day}}."]}
    templates = {
        name: {
            level: [form.format(name.replace("_", " "), name.split("_")[1]) for form in each]
            for level, each in forms.items()
        }
        for name in jobs
    }
    reasoning = {name: [f"The {name.split('_')[1]} needs care on {{day}}."] for name in jobs}
    written = {"vocabulary": {"days": ["Monday", "Friday"]}, "tool_templates": templates}
    write(f"{folder}/templates/query_templates.json", written | {"reference_reasoning_templates": reasoning} | changes)
    return Path(folder)


def assert_fits(shape, value):
    """The type declares every key that the value has, and the other way round."""
    TypeAdapter(shape).validate_json(json.dumps(value), strict=True, extra="forbid")


def as_first_release(folder):
    """Mark the runs in a folder as that release did."""
    for path in folder.rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        del manifest["sessions"][0]["defaults"]
        write(path, manifest)
