"""The names and files that select a strategy."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolbench.core.digests import digest
from toolbench.core.errors import Argument, InputError
from toolbench.core.files import read_text
from toolbench.core.user_code import blaming, run_source
from toolbench.inference.search.baselines import Chain, DepthFirst, Ranked
from toolbench.inference.search.harness import Search, SearchOver
from toolbench.inference.search.strategy import Strategy
from toolbench.inference.search.tree import Node
from toolbench.inference.search.triage import Triage

DEFAULT_METHODS = ("CoT@1", "DFS_w2", "DFS_woFilter_w2", "Triage")
EXAMPLE = Path(__file__).parents[1] / "custom_search.py"

_MLS_BENCH = {"greedy_chain": "CoT@1", "dfs_ranked": "DFS_w2", "dfsdt": "DFS_woFilter_w2"}


@dataclass(frozen=True)
class Method:
    name: str  # as it was given
    stem: str  # in the names of files. A user's strategy has a new one after each edit
    strategy: type[Strategy]
    width: int = 2

    def run(self, search: Search) -> Node | None:
        """The answer, in the search's record. Raises what the model or the environment did."""
        # A user's __init__ comes after `attach`, so that it can read the limits and need not call ours.
        strategy = self.strategy.__new__(self.strategy)
        strategy.attach(search, self.width)
        with suppress(SearchOver), blaming(self.name):
            self.strategy.__init__(strategy)
            strategy.search(search.root)

        if search.failure:
            raise search.failure
        preferred = strategy.terminal_node if isinstance(strategy.terminal_node, list) else []
        return search.conclude(preferred)


def parse_methods(names: Sequence[str]) -> list[Method]:
    """One that is named twice is run once."""
    methods = [parse_method(name) for name in names]
    by_stem = {method.stem: method for method in methods}
    return list(by_stem.values())


def parse_method(name: str) -> Method:
    method = _MLS_BENCH.get(name, name)
    if method.endswith(".py"):
        return _from_file(name)
    if method.lower() == "triage":
        return Method(name, "Triage", Triage)
    if match := re.fullmatch(r"CoT[\w.@-]*?@([1-9]\d{0,3})", method):
        return Method(name, method, Chain, int(match[1]))
    if match := re.fullmatch(r"DFS\w*?_w([1-9]\d{0,3})(_\w+)?", method):
        strategy = DepthFirst if "woFilter" in method else Ranked
        return Method(name, method, strategy, int(match[1]))

    forms = "CoT@n, DFS_w<width>, DFS_woFilter_w<width>, Triage, or a strategy's .py file"
    raise InputError(Argument("method", name), f": should be {forms}")


def _from_file(name: str) -> Method:
    """`search` may be a function in the file, or a method of its last class."""
    source = read_text(Path(name))
    label = re.sub(r"[^A-Za-z0-9_]", "-", Path(name).stem)[:60]
    stem = f"{label}-{digest(source)[:6]}"

    defined = _definitions(source, name, stem)
    classes = [value for value in defined.values() if isinstance(value, type) and hasattr(value, "search")]
    if classes:
        strategy = type(stem, (classes[-1], Strategy), {})
    elif "search" in defined:
        strategy = type(stem, (Strategy,), defined)
    else:
        raise InputError(f"{name}: has no search(self, root_node); {EXAMPLE} is an example")
    return Method(name, stem, strategy)


def _definitions(source: str, file: str, module_name: str) -> dict[str, object]:
    """What the file only imports is left out."""
    module = run_source(source, file, module_name)
    return {name: value for name, value in vars(module).items() if getattr(value, "__module__", None) == module_name}
