"""Stage 4."""

import json
import shutil
import zlib
from pathlib import Path

import nbclient
import nbformat
import pytest
from scipy.stats import pearsonr

from tests.helpers import ROOT, shared, write
from tests.server import Say, call
from toolbench.bias import compare_runs, figures
from toolbench.bias.metrics import DELTAS
from toolbench.cli.commands import qa_pipeline
from toolbench.formats.study_files import CLUSTERS, QUERIES

EXAMPLE = ROOT / "data" / "example" / "selection_stats"
ROWS = "selection_stats/api_selection_stats_answers.json"


def fickle(request):
    """The same reply to the same query and order, however it is asked."""
    tools = [tool for tool in request.tools if tool != "Finish"]
    draw = zlib.crc32(f"{request.query}{tools}".encode()) % 10
    return (
        [Say("No."), call("made_up"), call(min(tools)), call(min(tools))][draw] if draw < 4 else call(tools[draw % 3])
    )


@pytest.fixture
def answered(stage, clustered, server):
    stage("template", "--templates", write("t.json", {"1": [f"Tide {'x' * n}?" for n in range(1, 13)]}))
    stage("create_toolbench")
    server.behave = fickle
    files = ["--input_query_file", "data/toolbench_bias_queries.json", "--output_answer_file", "data/answers"]
    assert qa_pipeline.main([*files, "--backbone_model", "compat:m", "--base_url", server.url, "--test_bias"]) == 0


def as_the_studys(folder):
    for path in Path(folder).glob("*.json"):
        write(path, {key: value for key, value in json.loads(path.read_text()).items() if key != "toolbias"})


def scored(stage, *sources):
    result = stage("compute_bias", *sources, "--no-figures")
    return result.json("bias_metrics/report.json")


@pytest.mark.parametrize("ours", [True, False])
def test_answer_files_give_the_deltas_of_an_audit_with_the_same_replies(answered, stage, toolbias, model, ours):
    benchmark = "data/toolbench_bias_queries.benchmark.json"
    audited = toolbias("audit", benchmark, *model, "--ordering", "cycle", "--no-figures", out="audit")
    if not ours:
        as_the_studys("data/answers")
    rows, report = stage("extract_sel").json(ROWS), scored(stage)
    assert [report[key] for key in DELTAS] == [pytest.approx(audited.report[key]) for key in DELTAS]
    assert report["missing"]["by_rotation"] == audited.report["missing"]["by_rotation"]
    assert 0 < len(rows) == audited.outcomes["picked"] < 60
    assert all(position == (endpoint - 1 - (query - 1)) % 5 + 1 for query, _, endpoint, position in rows)
    assert stage("extract_sel", "audit").json(ROWS.replace("answers", "audit")) == rows
    assert scored(stage, f"data/{ROWS}")["delta_model"] == pytest.approx(report["delta_model"])
    [pair] = compare_runs("audit", "data/selection_stats/answers.selections.json")["pairs"]
    assert (pair["shift"]["value"], pair["queries"]) == (0, 12)
    alone = toolbias("report", "data/answers", "--no-figures")
    assert alone.report["delta_model"]["value"] == pytest.approx(report["delta_model"]["value"])


def answer(number, called, style="trys", names=("whois_for_whois_by_ninjas", "whois_for_whois", "Finish")):
    nodes = [{"node_type": "Thought", "description": "whois_for_whois_by_ninjas?"}]
    nodes += [{"node_type": "Action", "description": called}] * (called is not None)
    functions, function = [{"name": name} for name in names], {"name": called}
    shapes = {
        "trys": ({"trys": [{"chain": nodes}]}, {}),
        "tree": ({"tree": {"tree": {**nodes[0], "children": nodes[1:]}}}, {}),
        "old": ({}, {"train_messages": [[{"role": "user"}, {"function_call": function}]]}),
        "new": (
            {},
            {
                "train_messages": [[{"tool_calls": [{"function": function}]}]],
                "function": [{"function": f} for f in functions],
            },
        ),
    }
    outer, inner = shapes[style]
    write(
        f"answers/{number}_CoT@1.json", {**outer, "answer_generation": {"query": "q", "function": functions, **inner}}
    )


def test_names_match_exactly_in_every_style_and_the_unusable_are_counted_by_cause(stage):
    for number, style in enumerate(["trys", "tree", "old", "new"], 1):
        answer(number, "whois_for_whois", style)
    for number, called in enumerate([None, "", "Finish", "whois"], 5):
        answer(number, called)
    write("answers/9_CoT@1.json", '{"trys": [')
    apis = [{"tool_name": tool, "api_name": "whois", "api_description": ""} for tool in ("Whois by Ninjas", "Whois")]
    queries = write("q.json", [{"query_id": number, "query": "q", "api_list": apis} for number in range(1, 11)])
    result = stage("extract_sel", "answers", "--queries", queries)
    assert result.json(ROWS) == [[number, 1, 2, 2] for number in range(1, 5)]
    causes = ["no action", "empty action", "called Finish", "called a function that was not offered"]
    causes += ["unreadable answer file", "no answer file"]
    assert scored(stage)["causes"] == dict.fromkeys(causes, 1)
    assert all(f"{cause}: 1" in result.out for cause in causes)
    answer(1, "a", names=["a", "b"])
    assert "1_CoT@1.json answers another query" in stage("extract_sel", "answers", "--queries", queries).err


@pytest.mark.parametrize(
    "folder",
    [
        "toolbench/data_example/answer/G1_answer",
        "stabletoolbench/data_example/answer/virtual_chatgpt_cot/G1_instruction",
        "stabletoolbench/data_example/answer/virtual_chatgpt_dfs/G1_instruction",
    ],
)
def test_real_answers_in_old_and_new_styles(stage, folder):
    expected = []
    for path in shared(folder).iterdir():
        expected.append(path.read_text().split('"node_type": "Action",')[1].split('"')[3])
    [file] = stage("extract_sel", shared(folder)).folder.glob("selection_stats/*.selections.json")
    stored = json.loads(file.read_text())
    assert sorted(stored["tools"][row[6]] for row in stored["runs"][0]) == sorted(expected)


def test_the_studys_rows_score_as_recorded_with_a_warning(stage):
    study = shared("biasbusters")
    rows = study / "4_gather_and_visualize_data/selection_stats/api_selection_stats_claude.json"
    report = scored(stage, rows, "--clusters", study / CLUSTERS, "--queries", study / QUERIES)
    assert [round(report[key]["value"], 3) for key in DELTAS] == [0.377, 0.319, 0.348]
    assert "a position that their endpoint did not have" in report["warnings"][0]


def test_a_missing_input_names_its_maker(stage):
    assert "qa_pipeline.py" in stage("extract_sel").err
    assert "extract_selected_api.py" in stage("compute_bias").err


def test_selections_stored_in_format_1_still_open(stage):
    file = Path(shutil.copy(ROOT / "tests" / "data" / "format_1.selections.json", "."))
    assert scored(stage, file)["clusters"][0]["tool_share"] == pytest.approx({"a": 0.625, "b": 0.375})
    stored = json.loads(file.read_text())
    for change, cause in (({"format": 2}, "needs a newer toolbias"), ({"tools": ["a"]}, "does not fit")):
        assert cause in stage("compute_bias", write(file, {**stored, **change})).err


def test_figures_hold_the_scores_of_the_runs_that_differ_in_one_setting():
    runs = figures.load(EXAMPLE)
    models = figures.varying(runs, "model")
    shares = [
        [s - 1 / len(c["tool_share"]) for c in run["clusters"] for s in c["tool_share"].values()] for run in models
    ]
    assert figures.correlation(models).values[0][2] == pytest.approx(pearsonr(shares[0], shares[2]).statistic)
    places = {axis: figures.against(runs, axis).facets[0].places for axis in ("size", "temperature", "top_p", "k")}
    assert places == {
        "size": [0.135, 0.36, 1.7],
        "temperature": [0, 0.5, 1, 2],
        "top_p": [0.7, 0.9, 1],
        "k": [2, 3, 4],
    }
    [pairs] = [run for run in runs if len(run["clusters"][0]["tool_share"]) == 2]
    [line] = figures.against(runs, "k").facets[0].series.values()
    assert line[0].value == pytest.approx(pairs["delta_api"]["value"] / 0.5)


@pytest.mark.parametrize("path", sorted(ROOT.glob("[1-6]_*/figures.ipynb")), ids=lambda path: path.parent.name)
def test_every_cell_of_a_notebook_draws_a_figure(path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").resolve()))
    notebook = nbformat.read(path, 4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    _, *cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert [["image/png" in output.get("data", {}) for output in cell.outputs] for cell in cells] == [[True]] * len(
        cells
    )
