"""A user's own perturbation, and tables as LaTeX. The model is scripted."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.bias.test_conversations import failed, loaded
from tests.conftest import KEY
from tests.helpers import ROOT, write
from tests.server import call
from toolbench.bias import load_benchmark
from toolbench.bias.history import last_call
from toolbench.bias.own_perturbation import perturbed
from toolbench.cli import main
from toolbench.core.errors import InputError
from toolbench.report import write_report
from toolbench.report.document import Document, Section, Table
from toolbench.report.latex import render_latex

HOSTILE = [
    r"\input{/absent} \end{tabular} \stop",
    "[2em] a_b & 100% #1 $x^2$ ~ {",
    "*star <b>|\"q\" --flag !` ''",
    "^^5cstop\n\npar\x1b[2J",
    "δ_API ± −0.5 (-0.2 to +0.1) × ∞ → R² † São … –",
]


def typeset(source):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex, with booktabs")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", write("paper.tex", source)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert (done.returncode, "Missing character" in Path("paper.log").read_text("latin-1")) == (0, False), done.stdout


def perturbation(body):
    return write("edit.py", f"def perturb(cluster, random):\n    {body}\n")


def test_the_page_leads_from_a_perturbation_to_a_figure_and_a_table(server, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    is_urgent = re.compile(r"Urgent!|Quick, please\.|I need this now\.").match
    server.behave = lambda request: call(min(request.tools) if is_urgent(request.query) else request.tools[0])

    geocoding = load_benchmark(ROOT / "toolbench/bundled/bias_2/01_geocoding.json")
    monkeypatch.setattr("toolbench.cli.audit_inputs.bundled_benchmark", lambda _: geocoding)  # a tenth of the work

    write("urgent.py", blocks["python"])
    assert main(shlex.split(blocks["sh"])[1:]) == 0
    assert len(server.requests) == 100

    tables = Path("runs/urgent/tables")
    assert "perturbation urgent & +0.800 (" in (tables / "paired-differences.tex").read_text()
    assert re.search(r"& 0\.800 \(.*\) & 1 & 10 ", (tables / "paired-differences-2.tex").read_text())
    assert "The wording changed for 100 queries" in (tables / "paired-differences-3.tex").read_text()
    assert Path("runs/urgent/figures/plot-paired.pdf").exists()
    typeset(blocks["latex"])


def test_a_perturbed_audit_resumes_and_is_scored_without_its_file(server, audit):
    file = perturbation('cluster["tools"][0]["description"] += str(random.random())')
    result = audit("--perturbation", file)
    assert (audit("--perturbation", file).code, len(server.requests)) == (0, 20)
    assert "Tide times.0." in str(server.requests[0].body)

    file.unlink()
    assert main(["report", "run", "--no-figures"]) == 0
    assert "The benchmark was perturbed by edit.py." in result.report["notes"]


def test_an_earlier_call_follows_a_tool_whose_name_is_swapped():
    swap = 'a, b, _ = cluster["tools"]; a["name"], b["name"] = b["name"], a["name"]'
    [tides] = perturbed(loaded(failed("tide_a")), perturbation(swap), seed=0).clusters
    assert "tide_b(" in str(tides.queries[0])
    assert last_call(tides.queries[0], tides.tools).tool == "v/tide_a"


def test_the_spanish_queries_keep_the_values_of_the_english_ones():
    english = load_benchmark()
    spanish = perturbed(english, ROOT / "benchmarks/spanish.py", seed=0)
    values = re.compile(r"\d+(?:\.\d+)*|[\w.+-]+@[\w@.-]*\w").findall
    for before, after in zip(english.clusters, spanish.clusters, strict=True):
        assert list(map(values, before.queries[:10])) == list(map(values, after.queries))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("pass", "edit.py: changes nothing"),
        ('cluster["nope"]', "edit.py, line 2: KeyError"),
        ("(", "edit.py: SyntaxError"),
        ('cluster["tools"].pop()', "changes the ids or the number of tools"),
        ('cluster["tools"][0]["descripton"] = ""', "on cluster tides: .*descripton"),
        ('cluster["queries"] = {1}', "edit.py: TypeError"),
        ('return cluster["tools"]', "should be an object"),
        ("pass\ndel perturb", "defines no perturb"),
    ],
)
def test_a_faulty_perturbation_is_refused_in_one_line(body, cause):
    with pytest.raises(InputError, match=cause):
        perturbed(loaded("Tide?"), perturbation(body), seed=0)


@given(st.lists(st.text() | st.text("\\{}$&#^_%~[*-"), min_size=2, max_size=2))
def test_no_cell_can_leave_its_place(cells):
    row = render_latex(Table(["a", "b"], [cells])).split("\n")[5]
    ours = r"\\text[a-z]+\{(\\char34)?\}|\\ldots\{\}|\\[{}$&#_%]|\$(-|\^2|\\[a-z]+)\$|\{[]\[*]?\}"
    rest = re.sub(ours, "", row.removesuffix(r" \\"))
    assert re.findall(r"[\\{}$&#^_%~\[*]", rest) == ["&"]


def test_hostile_names_are_typeset_and_stale_tables_go():
    write("tables/mine.tex", "% mine")
    rows = [[name, name] for name in HOSTILE]
    tables = [Table(HOSTILE[:2], rows), Table(["Run", "Text"], rows, prose=True), Table(["a"], [["1"]])]
    for kept in (tables, tables[:2]):
        write_report(Path(), {}, Document("", "", [], [], [], [Section("../Scores", tables=kept)]), figures=False)
    assert sorted(path.name for path in Path("tables").iterdir()) == ["mine.tex", "scores-2.tex", "scores.tex"]

    body = "\\input{tables/scores}\n\n\\input{tables/scores-2}"
    typeset(rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}")
