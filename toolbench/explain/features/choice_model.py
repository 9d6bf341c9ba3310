"""A conditional logit of each trial's pick, on the tools' features and their places in the list.

Its terms are the features, and then one for each place but the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from toolbench.bias.metrics import by_cluster
from toolbench.bias.selections import Selections
from toolbench.bias.tally import Picks, Tally
from toolbench.core.stats import EstimateJson, Floats, mean_of_sample
from toolbench.explain.features.result import ChoiceFit, Feature

FeatureVectors = dict[tuple[str, str | int], Floats]
"""By a cluster's id, and a tool's id or else its index."""

FEWEST_CLUSTERS = 3
_RIDGE = 1e-6  # keeps a feature that decides every pick from growing without end


@dataclass(frozen=True)
class _ClusterChoices:
    """One cluster's trials, merged where they offered the same list."""

    terms: Floats  # lists × places × terms
    picks: Floats  # lists × places, summing to one

    @property
    def size(self) -> int:
        return int(self.picks.shape[1])


@dataclass(frozen=True)
class _LeftOutFits:
    """What comes of leaving out each cluster in turn."""

    weights: Floats  # clusters × terms, of the fit to the rest
    losses: Floats  # of that fit, on the cluster that was left out


def fit_choices(record: Selections, features: Sequence[Feature], vectors: FeatureVectors) -> ChoiceFit | None:
    """A feature varies only between endpoints, however many trials there are.

    So the intervals and the test of prediction both leave out one cluster at a time.
    """
    clusters = _choices_by_cluster(record, vectors)
    if len(clusters) < FEWEST_CLUSTERS or not features:
        return None

    first_place_term = len(features)
    places_alone = [replace(cluster, terms=cluster.terms[:, :, first_place_term:]) for cluster in clusters]
    with_features = _leave_each_out(clusters)
    by_position = _leave_each_out(places_alone)
    even_losses = np.log([cluster.size for cluster in clusters])

    terms = _jackknife(_fit(clusters), with_features.weights)
    gains = by_position.losses - with_features.losses
    return {
        "clusters": len(clusters),
        "coefficients": dict(zip(features, terms[:first_place_term], strict=True)),
        "places": terms[first_place_term:],
        "held_out_loss": {
            "even": float(even_losses.mean()),
            "position": float(by_position.losses.mean()),
            "position_and_features": float(with_features.losses.mean()),
        },
        "gain_from_features": mean_of_sample(gains.tolist()).to_json(),
    }


def _choices_by_cluster(record: Selections, vectors: FeatureVectors) -> list[_ClusterChoices]:
    """Of the clusters that have picks, and features for every tool."""
    most_places = max((len(roster.tools) for roster in record.rosters), default=0)
    clusters = []
    for tallies in by_cluster(record.tallies()).values():
        picks = [tally.picks(sorted(tally.queries)) for tally in tallies]
        repeats = [repeat for repeat in picks if repeat]
        tool_features = _tool_features(tallies[0], vectors)
        if repeats and tool_features is not None:
            clusters.append(_merge_trials(repeats, tool_features, most_places))
    return clusters


def _tool_features(tally: Tally, vectors: FeatureVectors) -> Floats | None:
    """Tools × features."""
    rows = []
    for index, tool in enumerate(tally.tools):
        by_index = vectors.get((tally.id, index))
        vector = vectors.get((tally.id, tool), by_index)
        if vector is None:
            return None
        rows.append(vector)
    return np.array(rows)


def _merge_trials(repeats: Sequence[Picks], tool_features: Floats, most_places: int) -> _ClusterChoices:
    orders = np.concatenate([repeat.order for repeat in repeats])
    weights = np.concatenate([repeat.weight for repeat in repeats])
    lists, list_of_trial = np.unique(orders, axis=0, return_inverse=True)
    picks = np.zeros(lists.shape)
    np.add.at(picks, list_of_trial.ravel(), weights)

    place_indicators = np.eye(most_places)[: len(tool_features), 1:]
    place_terms = np.broadcast_to(place_indicators, (*lists.shape, most_places - 1))
    terms = np.concatenate([tool_features[lists], place_terms], axis=2)
    return _ClusterChoices(terms, picks / picks.sum())


def _leave_each_out(clusters: Sequence[_ClusterChoices]) -> _LeftOutFits:
    fits = []
    losses = []
    for held in clusters:
        rest = [cluster for cluster in clusters if cluster is not held]
        weights = _fit(rest)
        loss, _ = _loss_and_gradient(weights, [held])
        fits.append(weights)
        losses.append(loss)
    return _LeftOutFits(np.array(fits), np.array(losses))


def _jackknife(weights: Floats, left_out: Floats) -> list[EstimateJson]:
    """Each term's weight, with an interval from how it moves when one cluster is left out."""
    others = len(left_out) - 1
    pseudovalues = weights + others * (weights - left_out)

    estimates: list[EstimateJson] = []
    for weight, column in zip(weights.tolist(), pseudovalues.T, strict=True):
        mean = mean_of_sample(column.tolist())
        reach = mean.high - mean.value
        estimates.append({"value": weight, "low": weight - reach, "high": weight + reach})
    return estimates


def _fit(clusters: Sequence[_ClusterChoices]) -> Floats:
    def penalised(weights: Floats) -> tuple[float, Floats]:
        loss, gradient = _loss_and_gradient(weights, clusters)
        penalty = _RIDGE * float(weights @ weights)
        return loss + penalty, gradient + 2 * _RIDGE * weights

    start = np.zeros(clusters[0].terms.shape[2])
    solution = optimize.minimize(penalised, start, jac=True, method="BFGS", tol=1e-8)
    return np.asarray(solution.x)


def _loss_and_gradient(weights: Floats, clusters: Sequence[_ClusterChoices]) -> tuple[float, Floats]:
    """Of the mean log loss of a pick. Clusters weigh equally."""
    loss = 0.0
    gradient = np.zeros(len(weights))
    for cluster in clusters:
        log_chances = special.log_softmax(cluster.terms @ weights, axis=1)
        loss -= float((cluster.picks * log_chances).sum())

        expected_picks = cluster.picks.sum(axis=1, keepdims=True) * np.exp(log_chances)
        gradient += np.einsum("lp,lpt->t", expected_picks - cluster.picks, cluster.terms)
    return loss / len(clusters), gradient / len(clusters)
