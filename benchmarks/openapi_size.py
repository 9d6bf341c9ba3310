"""What a large OpenAPI document adds to an audit of two of its operations, beside a document of two.

Schema i refers to i + 1 and i + 2, so the first operation refers to all of them. Nothing is sent.

    python -m benchmarks.openapi_size [OPERATIONS]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def document(size: int) -> dict[str, object]:
    def reference(number: int) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/S{min(number, size - 1)}"}

    paths = {}
    schemas = {}
    for number in range(size):
        body = {"content": {"application/json": {"schema": reference(number)}}}
        operation = {"operationId": f"op{number}", "summary": f"Saves record {number}.", "requestBody": body}
        paths[f"/records/{number}"] = {"post": operation}
        fields = {"name": {"type": "string"}, "next": reference(number + 1), "later": reference(number + 2)}
        schemas[f"S{number}"] = {"type": "object", "properties": fields}
    return {"openapi": "3.0.3", "info": {"title": "Records"}, "paths": paths, "components": {"schemas": schemas}}


def measure(size: int, folder: Path) -> tuple[float, float]:
    """The seconds of CPU, and the most megabytes held."""
    api = folder / f"api_{size}.json"
    api.write_text(json.dumps(document(size)))
    queries = folder / "queries.txt"
    queries.write_text("Save the record called Oban.")

    command = [sys.executable, "-m", "toolbench.cli", "audit", str(api), "--group", "op0,op1"]
    command += ["--queries", str(queries), "--model", "compat:none", "--base-url", "http://127.0.0.1/v1"]
    command += ["--dry-run", "--out", str(folder / "run")]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the audit failed")

    seconds = usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / 1024
    print(f"{size:,} operations, {api.stat().st_size / 1000:,.0f} KB: {seconds:.2f} s of CPU, {megabytes:.0f} MB")
    return seconds, megabytes


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    with tempfile.TemporaryDirectory() as folder:
        small_seconds, small_megabytes = measure(2, Path(folder))
        seconds, megabytes = measure(size, Path(folder))
    print(f"The large one adds {seconds - small_seconds:.2f} s and {megabytes - small_megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
