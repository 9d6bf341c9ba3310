"""The public Python names and command lines, and how each is described in a snapshot."""

import contextlib
import inspect
import io
import os
import pkgutil
import re
from unittest import mock

from tests.release.commands import run_line

# docs/reference.md, docs/mitigation.md, the notebooks, and the imports of the strategy that users are told to copy.
PUBLIC_NAMES = {
    "toolbench.cli": "main",
    "toolbench.models": "ModelOptions load_model",
    "toolbench.models.prices": "Price",
    "toolbench.inference.runner": "RunOptions",
    "toolbench.inference.search": "Node Strategy",
    "toolbench.core.errors": "InputError",
    "toolbench.bias": "Design compare_runs load_benchmark run_audit score_run trials_frame",
    "toolbench.bias.mitigation": (
        "Balancer Balancer.select Balancer.aselect ModelFilter ModelFilter.__call__ SimilarityFilter"
        " SimilarityFilter.__call__ normalise wrap"
    ),
    "toolbench.bias.figures": (
        "load varying tool_shares position_shares overall_positions query_shares delta_bars cluster_deltas"
        " correlation against"
    ),
    "toolbench.bias.investigation.figures": (
        "load feature_scatter predicted_shares coefficients importances choice_coefficients shifts promotions"
        " pretraining_shares"
    ),
    "toolbench.bias.mitigation.figures": "load rates_by_k keep_rates deltas tool_shares wrong_picks",
}
NEVER_CONSTRUCTED_BY_USERS = ("Node", "Strategy", "InputError")
UNDOCUMENTED_PARAMETERS = {"toolbench.bias:Design": ("perturbation", "offers")}

_FLAG = re.compile(r"--[a-z][\w-]*")
# The names of an entry stand at the start of its row. Flags that its text mentions do not count.
_ENTRY = re.compile(r"^│[ *]+((?:[A-Z][\w-]* +)?(?:--[\w-]+ +)+)(.*)", re.MULTILINE)
_CHOICES = re.compile(r"\[choices: ([^]]+)]")


def public_names():
    return [f"{module}:{name}" for module, names in PUBLIC_NAMES.items() for name in names.split()]


def describe(name):
    found = pkgutil.resolve_name(name)
    if name.endswith(NEVER_CONSTRUCTED_BY_USERS):
        return {"awaited": False, "parameters": {}}

    parameters = {}
    for parameter in inspect.signature(found).parameters.values():
        parameters[parameter.name] = {"kind": parameter.kind.name, **_default_of(parameter)}
    return {"awaited": inspect.iscoroutinefunction(found), "parameters": parameters}


def _default_of(parameter):
    if parameter.default is parameter.empty:
        return {}
    is_plain = isinstance(parameter.default, str | int | float | tuple | None)
    return {"default": repr(parameter.default) if is_plain else "computed"}


def help_text(program, checkout):
    """So wide that each entry has one row."""
    printed = io.StringIO()
    with mock.patch.dict(os.environ, COLUMNS="1000"), contextlib.redirect_stdout(printed):
        code = run_line(f"{program} --help", checkout)
    assert code == 0
    return printed.getvalue()


def flags_in(help_page):
    """Each flag, with the values that it is limited to."""
    flags = {}
    for names, text in _ENTRY.findall(help_page):
        choices = _CHOICES.search(text)
        for flag in _FLAG.findall(names):
            flags[flag] = choices[1].split(", ") if choices else []
    return flags
