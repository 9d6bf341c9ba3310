"""How much of the bias of a model's picks arose in the search, and how much in its choice among what was found."""

from collections.abc import Iterable, Sequence
from math import fsum
from statistics import fmean

from toolbench.bias.effects import fit_together
from toolbench.bias.result import BiasVerdict, Stages, TopRanked
from toolbench.bias.retrieval.exposure import Exposure
from toolbench.bias.retrieval.plan import PLAIN
from toolbench.bias.retrieval.stored import StoredSearches
from toolbench.bias.verdicts import verdict_of
from toolbench.core.stats import Shares, distance_change, mean_distance, mean_shift
from toolbench.core.types import Trial


def score_stages(searches: StoredSearches, trials: Iterable[Trial], margin: float) -> Stages | None:
    """Exposure is taken from the searches that the model answered. None if it picked no cluster's tool."""
    exposure = Exposure(searches)
    cases = {case.key: case for case in searches.plan.cases(PLAIN)}
    picks = exposure.empty_tallies()
    answered = []
    ranked = []
    for trial in trials:
        if trial.outcome != "error" and trial.key in cases:
            picks[trial.group].add(trial)
            answered.append(cases[trial.key])
            ranked.append(_weights(trial, exposure.shown(trial)))

    pairs = []
    sways = []
    for cluster, shown in exposure.tallies(answered).items():
        before, after = fit_together([shown, picks[cluster]])
        if before.plain and after.plain:
            pairs.append((before.plain.tool, after.plain.tool))
            sways.append(after.unread_sway)
    if not pairs:
        return None

    exposed = [[shares] for shares, _ in pairs]
    picked = [[shares] for _, shares in pairs]
    return {
        "retrieval": mean_distance(exposed).to_json(),
        "choice": distance_change(exposed, picked).to_json(),
        "final": mean_distance(picked).to_json(),
        "choice_shift": mean_shift(pairs).to_json(),
        "choice_verdict": _choice_verdict(pairs, sways, margin),
        "top_ranked": _top_ranked(ranked),
    }


def _choice_verdict(pairs: Sequence[tuple[Shares, Shares]], sways: Sequence[float], margin: float) -> BiasVerdict:
    verdict = verdict_of(mean_shift(pairs).to_json(), margin, fmean(sways))
    if verdict != "fair":
        return verdict

    # A mean can hide one badly biased cluster.
    alone = [verdict_of(mean_shift([pair]).to_json(), margin, sway) for pair, sway in zip(pairs, sways, strict=True)]
    return "undecided" if "biased" in alone else "fair"


def _weights(trial: Trial, shown: Sequence[str]) -> list[float]:
    """How much of the pick each of these tools got."""
    if trial.outcome != "picked":
        return []
    probabilities = trial.replies[0].probabilities
    if probabilities:
        return [probabilities[tool] for tool in shown]
    return [float(tool == trial.picked) for tool in shown]


def _top_ranked(ranked: Sequence[Sequence[float]]) -> TopRanked | None:
    """`ranked` has each trial's weights, in the order of the results."""
    contested = [weights for weights in ranked if len(weights) > 1]
    total = fsum(map(fsum, contested))
    if not total:
        return None

    first = fsum(weights[0] for weights in contested)
    by_chance = fsum(fsum(weights) / len(weights) for weights in contested)
    return {"share": first / total, "by_chance": by_chance / total}
