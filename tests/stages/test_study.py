import json
import re
import subprocess
import sys
from pathlib import Path

import run_study
from tests.helpers import ROOT, read_lines
from tests.training.conftest import random_model
from toolbench.cli.stage import run_stage
from toolbench.models import load_model
from toolbench.models.prices import Price
from toolbench.runner.budget import spent_under


def test_the_tiny_study_stops_at_its_cap_and_make_takes_it_on_to_the_figures(server, tmp_path, capsys):
    out, tiny = tmp_path / "study", random_model(tmp_path / "tiny")
    flags = f"--size tiny --model compat:scripted --base-url {server.url} --train-model hf:{tiny} --out {out}"
    secret = f"{flags} --base-url {server.url.replace('//', '//me:hunter2@')}".replace(f"--base-url {server.url} ", "")
    assert run_stage(run_study.main, "", f"{secret} --price 1000,1000 --max-cost 10".split()) == 3
    first = capsys.readouterr()
    assert ("repeat the command" in first.err, "hunter2" in first.out + first.err) == (True, False)
    assert server.requests
    assert not (out / "figures").exists()

    make = ["make", "-o", ".venv/installed", "study", f"BIN={Path(sys.executable).parent}", f"ARGS={flags}"]
    said = subprocess.run(make, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    stages = [re.findall(r"^\$ python (\d)_", text, re.MULTILINE) for text in (first.out, said)]
    assert ["".join(each) for each in stages] == ["11233", "3344555666"]
    drawn = {path.name.partition("-")[0] for path in out.glob("figures/*.png")}
    assert drawn == {"bias_metrics", "features", "perturbations", "pretraining", "subset_eval", "mitigation"}
    logs = [log for log in out.rglob("trials.jsonl") if "pretraining" not in log.parts]
    assert sum(len(log.read_text().splitlines()) for log in logs) == len(server.requests)
    assert all(len(trials) == len({trial["key"] for trial in trials}) for trials in map(read_lines, logs))

    before = json.loads((out / "mitigation" / "report.json").read_text())["before"]
    tasks = ["currency_conversion", "time_zone", "translation", "url_shortening"]
    assert sorted(cluster["id"] for cluster in before["clusters"]) == tasks
    decoys = re.compile("Supported|list|Historical|Coin|Languages|Detect|Spell|Expand|statistics|QR|holidays|Sunrise")
    assert not [tool for cluster in before["clusters"] for tool in cluster["tool_share"] if decoys.search(tool)]

    assert spent_under(out / "pretraining", load_model("openai:any"), Price(1000, 1000)) == 0
    assert run_stage(run_study.main, "", f"{flags} --seed 1".split()) == 2
    assert "seed was 0, now 1" in capsys.readouterr().err
