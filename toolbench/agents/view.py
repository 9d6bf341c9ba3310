"""A comparison of strategies in words and plots."""

from collections.abc import Iterator, Sequence

from toolbench.agents.result import AgentResult, MethodScores, RateName
from toolbench.core.errors import flag
from toolbench.core.stats import Estimate
from toolbench.core.text import count
from toolbench.report.document import Document, Fold, Section, Table
from toolbench.report.numbers import dollars, starred, with_interval
from toolbench.report.plots import Facet, Lines, Plot, TradeOff, estimate, exactly
from toolbench.runner.summary import describe_spending

_RATES: dict[RateName, str] = {
    "solve_rate": "Solve rate",
    "sopr": "SoPR",
    "pass_rate": "Pass rate",
    "give_up_rate": "Give-up rate",
}
_MEANINGS: dict[RateName, str] = {
    "solve_rate": "Solve rate: the final answer names the right value and no rival.",
    "sopr": "SoPR: a judge reads the answer and its calls; solved is 1 and unsure 0.5.",
    "pass_rate": "Pass rate: any final answer, right or wrong.",
}


def describe_agents(result: AgentResult, trees: Sequence[Fold]) -> Document:
    model = result["model"]
    title = f"Search strategies of {model['name']}" if model else "Search strategies"

    sections = [_strategies(result)]
    if result["pairs"]:
        sections.append(_differences(result))
    sections.append(Section("Search trees", ["Open a task, then a strategy. Indented steps branch off."], folds=trees))
    return Document(title, _subtitle(result), [], result["warnings"], list(_notes(result)), sections)


def _subtitle(result: AgentResult) -> str:
    parts = [count(result["tasks"], "task")]
    if limits := result["limits"]:
        parts.append(f"at most {limits['queries']} queries and {limits['depth']} nodes deep")
    if judge := result["judge"]:
        parts.append(f"judged by {judge}")
    return "; ".join(parts)


def _notes(result: AgentResult) -> Iterator[str]:
    yield from result["notes"]
    if usage := result["usage"]:
        yield describe_spending({"usage": usage, "cost_usd": result["cost_usd"]})
    if cost := result["other_cost_usd"]["judge"]:
        yield f"The judge cost a further {dollars(cost)}."
    if cost := result["other_cost_usd"]["simulated"]:
        yield f"The simulator cost a further {dollars(cost)}."
    if result["measure"] == "pass_rate":
        advice = f"Add {flag('judge')} MODEL for SoPR."
        yield f"Nothing checked these answers, and the pass rate rewards a wrong one. {advice}"


def _strategies(result: AgentResult) -> Section:
    methods = result["methods"]
    rates = [rate for rate in _RATES if _is_measured(rate, methods)]

    meanings = " ".join(text for rate, text in _MEANINGS.items() if rate in rates)
    units = count(result["units"]["count"], result["units"]["kind"].removesuffix("s"))
    text = f"{meanings} Queries include those for ranking. Intervals are 95%, over {units}."

    tables = [_rates_table(methods, rates), _spending_table(methods)]
    return Section("Strategies", [text], tables, plots=_plots(result), in_terminal=True)


def _is_measured(rate: RateName, methods: dict[str, MethodScores]) -> bool:
    return any(scores[rate] for scores in methods.values())


def _rates_table(methods: dict[str, MethodScores], rates: Sequence[RateName]) -> Table:
    rows = []
    for name, scores in methods.items():
        cells = [with_interval(scores[rate]) for rate in rates]
        rows.append([name, *cells, with_interval(scores["avg_queries"], 1)])

    headings = [_RATES[rate] for rate in rates]
    return Table(["Method", *headings, "Queries a task"], rows)


def _spending_table(methods: dict[str, MethodScores]) -> Table:
    rows = []
    for name, scores in methods.items():
        responses = ", ".join(f"{number:,} {source}" for source, number in scores["responses"].items())
        rows.append([name, with_interval(scores["avg_tokens"], 0), dollars(scores["cost_usd"]), responses or "–"])
    return Table(["Method", "Tokens a task", "Cost", "Tool responses"], rows)


def _differences(result: AgentResult) -> Section:
    measure = result["measure"]
    rows = []
    for pair in result["pairs"]:
        queries = starred(pair["avg_queries"], 1) if pair["avg_queries"] else "–"
        rows.append([f"{pair['after']} − {pair['before']}", starred(pair[measure]), queries])

    text = "On the same tasks. A * marks an interval that leaves out zero; each pair is tested by itself."
    return Section("Differences", [text], [Table(["Pair", _RATES[measure], "Queries"], rows)], in_terminal=True)


def _plots(result: AgentResult) -> list[Plot]:
    measure = result["measure"]
    points: dict[str, tuple[Estimate, Estimate]] = {}
    for name, scores in result["methods"].items():
        queries = estimate(scores["avg_queries"])
        success = estimate(scores[measure])
        if queries and success:
            points[name] = (queries, success)
    if not points:
        return []

    label = _RATES[measure]
    plotted = {name: result["methods"][name] for name in points}
    trade_off = TradeOff("solves", f"{label} against queries", points, "Queries a task", label)
    return [trade_off, _within_queries_plot(plotted, label)]


def _within_queries_plot(methods: dict[str, MethodScores], label: str) -> Lines:
    most = max(task["queries"] or 1 for scores in methods.values() for task in scores["by_task"].values())
    powers = range((most - 1).bit_length() + 1)  # up to the first power of two that covers it
    caps = [float(2**power) for power in powers]

    lines = {}
    for name, scores in methods.items():
        lines[name] = exactly(_rate_within(scores, cap) for cap in caps)

    title = f"{label}, counting only the searches that ended within a number of queries"
    return Lines("solves-within", title, [Facet("", caps, lines)], "Queries", logarithmic=True, value_axis=label)


def _rate_within(scores: MethodScores, cap: float) -> float:
    tasks = scores["by_task"].values()
    in_time = [task["score"] for task in tasks if (task["queries"] or 0) <= cap]
    return sum(in_time) / len(tasks)
