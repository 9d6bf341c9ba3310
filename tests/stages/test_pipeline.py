"""The stages as `make pipeline` runs them: each in its own process, on the example, with the real embedder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT


def test_make_pipeline_takes_the_example_catalogue_to_an_audit(server, tmp_path):
    flags = f"--model compat:scripted --base-url {server.url} --out {tmp_path / 'audit'} --no-figures"
    make = ["make", "-o", ".venv/installed", "pipeline", f"BIN={Path(sys.executable).parent}", f"ARGS={flags}"]
    subprocess.run(make, cwd=ROOT, check=True)

    benchmark = json.loads((tmp_path / "data" / "toolbench_bias_queries.benchmark.json").read_text())
    sizes = {cluster["id"]: len(cluster["tools"]) for cluster in benchmark["clusters"]}
    assert sorted(sizes) == ["currency_conversion", "time_zone", "translation", "url_shortening"]
    assert [len(set(cluster["queries"])) for cluster in benchmark["clusters"]] == [100] * 4

    # The scripted model calls the first tool in the list.
    report = json.loads((tmp_path / "audit" / "report.json").read_text())
    assert report["outcomes"]["picked"] == len(server.requests) == 10 * sum(sizes.values())
    assert report["delta_api"]["value"] == pytest.approx(0)
    assert report["verdict"]["position"] == "biased"
    assert any("The queries came from templates" in note for note in report["notes"])
