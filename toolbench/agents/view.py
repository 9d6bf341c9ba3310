"""A comparison of strategies in words, plots and trees."""

from collections.abc import Iterator

from toolbench.agents.answers import Answer
from toolbench.agents.score import Results
from toolbench.core.stats import Estimate
from toolbench.core.text import count, shorten
from toolbench.core.types import Json
from toolbench.inference.environments.base import Status
from toolbench.inference.search.tree import Node
from toolbench.report.document import Branch, Document, Fold, Section, Table
from toolbench.report.numbers import dollars, starred, with_interval
from toolbench.report.plots import Facet, Lines, Plot, TradeOff, estimate, exactly
from toolbench.runner.summary import describe_spending

_RATES = {"solve_rate": "Solve rate", "sopr": "SoPR", "pass_rate": "Pass rate", "give_up_rate": "Give-up rate"}
_MEANING = {
    "solve_rate": "Solve rate: the final answer names the right value and no rival.",
    "sopr": "SoPR: a judge reads the answer and its calls; solved is 1 and unsure 0.5.",
    "pass_rate": "Pass rate: any final answer, right or wrong.",
}
_SHOWN = 240  # characters of a thought, call or result


def describe_agents(results: Results, report: Json) -> Document:
    methods, limits, measure = report["methods"], report["limits"], report["measure"]
    rates = [name for name in _RATES if any(method[name] for method in methods.values())]
    rows = [
        [name, *(with_interval(method[key]) for key in rates), with_interval(method["avg_queries"], 1)]
        for name, method in methods.items()
    ]
    meaning = " ".join(text for name, text in _MEANING.items() if name in rates)
    unit = f"Intervals are 95%, over {count(report['units']['count'], report['units']['kind'].removesuffix('s'))}."
    budget = f"; at most {limits['queries']} queries and {limits['depth']} nodes deep" if limits else ""
    sections = [
        Section(
            "Strategies",
            [f"{meaning} Queries include those for ranking. {unit}"],
            [Table(["Method", *(_RATES[name] for name in rates), "Queries a task"], rows), _spending(methods)],
            plots=list(_plots(report)),
            in_terminal=True,
        ),
        *_differences(report),
        Section("Search trees", ["Open a task, then a strategy. Indented steps branch off."], folds=_trees(results)),
    ]
    return Document(
        f"Search strategies of {report['model']['name']}" if report["model"] else "Search strategies",
        f"{count(report['tasks'], 'task')}{budget}" + (f"; judged by {report['judge']}" if report["judge"] else ""),
        [],
        report["warnings"],
        [*report["notes"], *_other_costs(report), *_unchecked(measure)],
        sections,
    )


def _unchecked(measure: str) -> Iterator[str]:
    if measure == "pass_rate":
        yield "Nothing checked these answers, and the pass rate rewards a wrong one. Add --judge MODEL for SoPR."


def _other_costs(report: Json) -> Iterator[str]:
    if report["usage"]:
        yield describe_spending(report)
    for name, who in (("judge", "judge"), ("simulated", "simulator")):
        if cost := report["other_cost_usd"][name]:
            yield f"The {who} cost a further {dollars(cost)}."


def _spending(methods: Json) -> Table:
    rows = [
        [
            name,
            with_interval(method["avg_tokens"], 0),
            dollars(method["cost_usd"]),
            ", ".join(f"{number:,} {source}" for source, number in method["responses"].items()) or "–",
        ]
        for name, method in methods.items()
    ]
    return Table(["Method", "Tokens a task", "Cost", "Tool responses"], rows)


def _differences(report: Json) -> Iterator[Section]:
    measure = report["measure"]
    rows = [
        [f"{pair['after']} − {pair['before']}", starred(pair[measure]), starred(queries, 1) if queries else "–"]
        for pair in report["pairs"]
        for queries in [pair["avg_queries"]]
    ]
    if rows:
        text = "On the same tasks. A * marks an interval that leaves out zero; each pair is tested by itself."
        yield Section("Differences", [text], [Table(["Pair", _RATES[measure], "Queries"], rows)], in_terminal=True)


def _plots(report: Json) -> Iterator[Plot]:
    measure, label = report["measure"], _RATES[report["measure"]]
    points: dict[str, tuple[Estimate, Estimate]] = {
        name: (cost, quality)
        for name, method in report["methods"].items()
        if (cost := estimate(method["avg_queries"])) and (quality := estimate(method[measure]))
    }
    if not points:
        return
    yield TradeOff("solves", f"{label} against queries", points, "Queries a task", label)
    tasks = {name: list(report["methods"][name]["by_task"].values()) for name in points}
    most = max(task["queries"] or 1 for each in tasks.values() for task in each)
    caps = [float(2**power) for power in range((most - 1).bit_length() + 1)]
    within = {
        name: exactly(sum(t["score"] for t in each if (t["queries"] or 0) <= cap) / len(each) for cap in caps)
        for name, each in tasks.items()
    }
    title = f"{label}, counting only the searches that ended within a number of queries"
    yield Lines("solves-within", title, [Facet("", caps, within)], "Queries", logarithmic=True, value_axis=label)


def _trees(results: Results) -> list[Fold]:
    folds = []
    for number, task in enumerate(results.tasks):
        scores = [entrant.scores[results.measure][number] for entrant in results.entrants]
        inner = [
            Fold(
                f"{entrant.name}: {_verdict(answer, score)}, {count(answer.queries, 'query', 'queries')}",
                _branches(answer),
            )
            for entrant, score in zip(results.entrants, scores, strict=True)
            if (answer := entrant.answers.get(task["id"]))
        ]
        key = [Branch(0, f"Right answer: {task['key']['answer']}")] if task["key"] else []
        title = f"{task['id']} ({sum(scores):g} of {len(scores)}): {shorten(task['query'], 110)}"
        folds.append(Fold(title, [Branch(0, task["query"]), *key], inner))
    return folds


def _verdict(answer: Answer, score: float) -> str:
    if answer.passed:
        return "answered" if score == 1 else f"answered, but scored {score:.2g}"
    return "gave up" if answer.gave_up else "no answer"


def _branches(answer: Answer) -> list[Branch]:
    found, pending = [], [(child, len(answer.root.children) > 1, 0) for child in reversed(answer.root.children)]
    while pending:
        node, forks, level = pending.pop()
        if node.node_type == "Action" and node.children:
            node = node.children[0]
        found.append(Branch(level + forks, *_told(node), starts=forks))
        pending += [(child, len(node.children) > 1, level + forks) for child in reversed(node.children)]
    return found


def _told(node: Node) -> tuple[str, str]:
    """A node's text and tone."""
    if node.observation_code == Status.REJECTED:
        return shorten(f"The request was rejected: {node.observation}", _SHOWN), "loss"
    if node.observation is None:
        return shorten(" ".join(node.description.split()), _SHOWN) or "(an empty reply)", "quiet"
    call, code = shorten(" ".join(node.call.split()), 4 * _SHOWN if node.is_terminal else _SHOWN), node.observation_code
    if code in (Status.ANSWER, Status.GIVE_UP):
        return call, "gain" if node.is_terminal else "loss"
    simulated = " [simulated]" if node.source == "simulated" else ""
    return f"{call} → {shorten(str(node.observation), _SHOWN)}{simulated}", "loss" if code else ""
