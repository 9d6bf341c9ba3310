"""Writes flags.md from the programs themselves. `make docs` runs it, and a test fails if the page is out of date."""

import inspect
import runpy
from collections import Counter
from pathlib import Path

from cyclopts import App, Argument

from toolbench.cli import COMMANDS, make_app
from toolbench.cli.commands import qa_pipeline
from toolbench.cli.stage import stage_app

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "flags.md"

_OPENING = """# Flags

<!-- Written by `make docs`. To change a line, change the program's own help. -->

Every flag of every program, as `--help` gives it. A flag that does not apply, say to the chosen model, is refused.
Every program exits with 0 when it is done, 1 if a gate failed, 2 on bad input, and 3 if its run is incomplete."""
_UNGROUPED = ("Arguments", "Parameters")

Table = tuple[str, ...]


def programs() -> dict[str, App]:
    app = make_app()
    found = {f"toolbias {command}": app[command] for command in COMMANDS}
    for path in [ROOT / "run_study.py", *sorted(ROOT.glob("[1-6]_*/*.py"))]:
        script = runpy.run_path(str(path))
        found[path.relative_to(ROOT).as_posix()] = stage_app(script["main"], script["__doc__"])
    found["toolbench/inference/qa_pipeline.py"] = qa_pipeline.app
    return found


def page() -> str:
    apps = programs()
    tables = {name: _tables(program) for name, program in apps.items()}
    uses = Counter(group for groups in tables.values() for group in groups.items())
    shared: dict[str, Table] = {}
    for (title, rows), times in uses.most_common():
        if title and times > 1:
            shared.setdefault(title, rows)

    parts = [_OPENING]
    for name, program in apps.items():
        parts += [f"## {name}", _summary(program), *_describe(tables[name], shared)]
    parts.append("## Flags that several programs share")
    for title, rows in shared.items():
        parts += [f"### {title}", _table(rows)]
    return "\n\n".join(parts) + "\n"


def _describe(tables: dict[str, Table], shared: dict[str, Table]) -> list[str]:
    own: list[str] = []
    links = []
    for title, rows in tables.items():
        if shared.get(title) == rows:
            anchor = title.lower().replace(" ", "-")
            links.append(f"[{title}](#{anchor})")
        else:
            own += rows

    parts = [_table(tuple(own))] if own else []
    if links:
        parts.append(f"It also takes these groups: {', '.join(links)}.")
    return parts


def _tables(program: App) -> dict[str, Table]:
    """The rows of each group of flags. The program's own have no title."""
    tables: dict[str, Table] = {}
    arguments = program.assemble_argument_collection(parse_docstring=True)
    for group in arguments.groups:
        title = "" if group.name in _UNGROUPED else group.name
        rows = [_row(argument) for argument in arguments.filter_by(group=group, show=True)]
        tables[title] = (*tables.get(title, ()), *rows)
    return tables


def _row(argument: Argument) -> str:
    names = [name for name in argument.names if not name.startswith("--empty-")]
    spelled = ", ".join(f"`{name}`" for name in names)
    meaning = _one_line(argument.parameter.help or "")
    if choices := argument.get_choices():
        listed = ", ".join(f"`{choice}`" for choice in choices)
        meaning += f" One of {listed}."
    return f"| {spelled} | {_default(argument)} | {meaning.strip()} |"


def _default(argument: Argument) -> str:
    default = argument.field_info.default
    if argument.required:
        return "Required"
    if default in (None, (), "", inspect.Parameter.empty):
        return ""
    if isinstance(default, bool):
        return "On" if default else "Off"
    if isinstance(default, tuple):
        return f"`{' '.join(map(str, default))}`"
    return f"`{default}`"


def _summary(program: App) -> str:
    about = program.help or inspect.getdoc(program.default_command) or ""
    return _one_line(about.split("\n\n")[0])


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def _table(rows: Table) -> str:
    return "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
