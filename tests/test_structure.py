"""Rules of the source that ruff and import-linter cannot hold."""

import ast
import re
from collections import Counter

import mypy.api

from tests.helpers import ROOT

PACKAGE = ROOT / "toolbench"
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def test_no_two_classes_share_a_name():
    nodes = [node for tree in TREES.values() for node in ast.walk(tree)]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1] == []


def test_only_the_command_line_spells_flags():
    found = []
    for path, tree in TREES.items():
        if path.parts[0] == "cli":
            continue
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
            if is_text and re.search(r"(?<![\w-])--[a-z]", node.value):
                found.append(f"{path}:{node.lineno}")
    assert found == []


def test_mypy_finds_a_misspelt_key_in_each_view(tmp_path):
    """Other modules are not followed, which keeps it quick."""
    files = []
    shadows = []
    for package in ("bias", "agents", "confusion", "cost", "explain", "mitigation"):
        view = PACKAGE / package / "view.py"
        misspelt = tmp_path / f"{package}.py"
        text, changes = re.subn(r'\b(report|result)\["\w+"]', r'\1["misspelt"]', view.read_text(), count=1)
        assert changes == 1, view
        misspelt.write_text(text)
        files += [view, view.with_name("result.py")]
        shadows += ["--shadow-file", view, misspelt]

    bases = [PACKAGE / "runner" / "summary.py"]
    settings = ["--follow-imports=skip", "--no-site-packages", "--ignore-missing-imports", "--cache-dir", tmp_path]
    printed, _, _ = mypy.api.run([str(part) for part in (*settings, *shadows, *files, *bases)])

    complaints = [line for line in printed.splitlines() if 'has no key "misspelt"' in line]
    assert len({line.partition(":")[0] for line in complaints}) == 6
