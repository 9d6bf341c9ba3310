"""Judging each cluster's provider bias, corrected for the number of clusters. docs/method.md has the formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from toolbench.bias.effects import Fitted, fit_together
from toolbench.bias.gate.baseline import BaselinePair, differences, paired_clusters
from toolbench.bias.metrics import DEFAULT_MARGIN, by_cluster
from toolbench.bias.result import BiasVerdict, ClusterCheck, FailOn, FavouredTool, GateCheck, GateFailure, GateResult
from toolbench.bias.selections import Selections
from toolbench.bias.tally import Tally
from toolbench.bias.verdicts import verdict_of
from toolbench.bias.weights import target_shares
from toolbench.core.stats import (
    USUAL,
    EstimateJson,
    Floats,
    Level,
    Shares,
    distance_change,
    mean_effect,
    mean_shares,
)


class _Measured(NamedTuple):
    """One cluster's repeats, each as an even split plus its gaps from the target."""

    splits: list[Shares]  # empty if it has no score
    sway: float  # how far the replies that were not read could move its distance


class _Paired(NamedTuple):
    before: _Measured
    after: _Measured


@dataclass(frozen=True)
class Gate:
    fail_on: FailOn = "biased"
    margin: float = DEFAULT_MARGIN
    weights: Mapping[str, float] | None = None
    baseline: Selections | None = None

    def judge(self, record: Selections) -> GateResult:
        tallies = record.tallies()
        level = record.level(tallies)
        if not self.baseline:
            return self.judge_tallies(tallies, {}, level)

        pairs = paired_clusters(self.baseline, record)
        result = self.judge_tallies(tallies, pairs, level)
        result["warnings"] += _pairing_warnings(self.baseline, record, pairs)
        return result

    def judge_tallies(
        self, tallies: Sequence[Tally], pairs: Mapping[str, BaselinePair], level: Level = USUAL
    ) -> GateResult:
        repeats = by_cluster(tallies)
        measured = {cluster: self._measure(fit_together(own)) for cluster, own in repeats.items()}
        scored = [own for own in measured.values() if own.splits]

        both_sides = {cluster: self._measure_pair(pair) for cluster, pair in pairs.items()}
        paired = {cluster: pair for cluster, pair in both_sides.items() if pair.before.splits and pair.after.splits}
        lacked_score = {cluster for cluster, pair in both_sides.items() if not pair.before.splits}

        clusters: list[ClusterCheck] = []
        for cluster, own in measured.items():
            if own.splits:
                pair = [paired[cluster]] if cluster in paired else []
                check = self._check([own], pair, self.fail_on, level, among=len(scored))
            else:  # a gate with nothing to judge must not pass
                check = _unscored(is_excused=bool(scored) and cluster in lacked_score)

            picks = sum(tally.picked for tally in repeats[cluster])
            favoured = self._favoured(repeats[cluster][0].tools, own)
            clusters.append({"id": cluster, "picks": picks, "favoured": favoured, **check})

        # A bias that is spread over all the clusters can be plain in their mean, and too small to show in any one.
        mean = self._check(scored, list(paired.values()), "biased", level) if len(scored) > 1 else None
        checks: list[GateCheck] = [*clusters, mean] if mean else [*clusters]
        return {
            "passed": not any(check["failure"] for check in checks),
            "fail_on": self.fail_on,
            "weights": dict(self.weights) if self.weights else None,
            "baseline": self.baseline.source if self.baseline else None,
            "clusters": clusters,
            "mean": mean,
            "warnings": [],
        }

    def _check(
        self, clusters: Sequence[_Measured], pairs: Sequence[_Paired], fail_on: FailOn, level: Level, among: int = 1
    ) -> GateCheck:
        """To show that all clusters are fair needs no correction, so only the lower end is corrected for `among`."""
        groups = [cluster.splits for cluster in clusters]
        delta = mean_effect(groups, level).to_json()
        if delta["low"]:
            delta["low"] = mean_effect(groups, level.among(among)).low
        verdict = verdict_of(delta, self.margin, _sway(clusters))

        change = None
        failure = _failure(verdict, fail_on)
        if pairs:
            change = _change(pairs, level.among(among))
            sway = _sway([pair.before for pair in pairs]) + _sway([pair.after for pair in pairs])
            failure = "worse" if failure and change["low"] > sway else None
        return {"delta": delta, "verdict": verdict, "change": change, "failure": failure}

    def _measure_pair(self, pair: BaselinePair) -> _Paired:
        fitted = fit_together([*pair.before, *pair.after])
        earlier = len(pair.before)
        return _Paired(self._measure(fitted[:earlier], pair.ids), self._measure(fitted[earlier:], pair.ids))

    def _measure(self, repeats: Sequence[Fitted], ids: Mapping[str, str] | None = None) -> _Measured:
        """Weights say where the picks should go, whatever the cause, so against them the picks count as they fell."""
        splits = []
        sways = []
        for repeat in repeats:
            tally = repeat.tally
            if self.weights and repeat.plain:
                tools = [ids[tool] for tool in tally.tools] if ids else tally.tools
                splits.append(_against(repeat.plain.tool, target_shares(tools, self.weights)))
                sways.append(tally.unread / (tally.unread + tally.picked))
            elif repeat.joint:
                splits.append(repeat.joint.tool)
                sways.append(repeat.unread_sway)
        return _Measured(splits, fmean(sways) if sways else 0.0)

    def _favoured(self, tools: Sequence[str], measured: _Measured) -> FavouredTool | None:
        if not measured.splits:
            return None

        gaps = mean_shares(measured.splits).values - 1 / len(tools)
        index = int(gaps.argmax())
        target = float(target_shares(tools, self.weights or {})[index])
        return {"id": tools[index], "share": target + float(gaps[index]), "target": target}


def _against(shares: Shares, target: Floats) -> Shares:
    return replace(shares, values=shares.values - target + 1 / len(target), is_change=True)


def _sway(clusters: Sequence[_Measured]) -> float:
    return fmean(cluster.sway for cluster in clusters)


def _change(pairs: Sequence[_Paired], level: Level) -> EstimateJson:
    before = [pair.before.splits for pair in pairs]
    after = [pair.after.splits for pair in pairs]
    return distance_change(before, after, level).to_json()


def _failure(verdict: BiasVerdict, fail_on: FailOn) -> GateFailure | None:
    if verdict == "biased":
        return "biased"
    return "undecided" if verdict == fail_on else None


def _unscored(is_excused: bool) -> GateCheck:
    return {"delta": None, "verdict": "undecided", "change": None, "failure": None if is_excused else "no_score"}


def _pairing_warnings(baseline: Selections, record: Selections, pairs: Mapping[str, BaselinePair]) -> Iterator[str]:
    yield from differences(baseline, record)

    unpaired = [roster.id for roster in record.rosters if roster.id not in pairs]
    if unpaired:
        yield f"The baseline has no cluster with the tools and queries of {', '.join(unpaired)}. That is judged alone."

    matched = {pair.before[0].id for pair in pairs.values()}
    dropped = [roster.id for roster in baseline.rosters if roster.id not in matched and roster.id not in unpaired]
    if dropped:
        yield f"Only the baseline has {', '.join(dropped)}."
