"""Time and peak memory of toolbias report as a log grows, and on files past the limits: python -m benchmarks.large_logs

The logs are made up. Every line is a conversation of its own, with five rivals in a random order.
"""

import gzip
import json
import random
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import cyclopts

from benchmarks.scaling import timed_command

TOOLS = [f"tide_{letter}" for letter in "abcde"]
SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
FILLINGS = {"one line": b"a", "short lines": b"{}\n"}


def lines(size: int) -> Iterator[str]:
    generator = random.Random(0)
    functions = [{"name": name, "description": f"Tide times from {name}.", "parameters": SCHEMA} for name in TOOLS]
    for number in range(size):
        tools = [{"type": "function", "function": function} for function in generator.sample(functions, len(TOOLS))]
        request = {"model": "m", "messages": [{"role": "user", "content": f"High tide at {number}?"}], "tools": tools}
        call = {"name": generator.choice(TOOLS), "arguments": json.dumps({"port": str(number)})}
        message = {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "function": call}]}
        yield json.dumps({"request": request, "response": {"choices": [{"message": message}]}}) + "\n"


def cpu_seconds() -> float:
    """Of the commands so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report_on(log: Path) -> int:
    """Its peak memory in kilobytes."""
    _, kilobytes = timed_command("report", log, "--group", ",".join(TOOLS), "--out", log.parent / "report")
    return kilobytes


def measure_log(log: Path, size: int) -> None:
    with log.open("w") as file:
        file.writelines(lines(size))

    start = cpu_seconds()
    kilobytes = report_on(log)
    seconds = cpu_seconds() - start

    report = json.loads((log.parent / "report" / "report.json").read_text())
    [cluster] = report["clusters"]
    print(
        f"{size:,} lines, {log.stat().st_size / 1e6:,.0f} MB: {cluster['picks']:,} picks, {seconds:.1f} s of CPU, "
        f"{1e6 * seconds / size:,.0f} µs a line, {kilobytes / 1000:.0f} MB",
        flush=True,
    )


def measure_refusal(bomb: Path, name: str) -> None:
    member = gzip.compress(FILLINGS[name] * 10**7)
    bomb.write_bytes(member * (10**3 // len(FILLINGS[name])))

    start = cpu_seconds()
    outcome = "refused"
    with suppress(SystemExit):
        report_on(bomb)
        outcome = "read"
    print(f"10 GB in gzip, as {name}: {outcome} after {cpu_seconds() - start:.1f} s of CPU", flush=True)


def main(sizes: tuple[int, ...] = (100, 100_000, 1_000_000)) -> None:
    with TemporaryDirectory() as folder:
        for size in sizes:
            measure_log(Path(folder) / "log.jsonl", size)
        for name in FILLINGS:
            measure_refusal(Path(folder) / "bomb.jsonl.gz", name)


if __name__ == "__main__":
    cyclopts.run(main)
