"""A conditional logit of each trial's pick, on the tools' features and their places in the list."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy import optimize, special

from toolbench.bias.metrics import by_cluster
from toolbench.bias.selections import Selections
from toolbench.core.stats import Floats, mean_of_sample
from toolbench.core.types import Json

_Features = Mapping[tuple[str, str | int], Floats]

_FEWEST_CLUSTERS = 3
_RIDGE = 1e-6  # keeps a feature that decides every pick from growing without end


@dataclass(frozen=True)
class _Lists:
    """One cluster's trials, merged where they offered the same list."""

    terms: Floats  # lists × places × terms
    picks: Floats  # lists × places, summing to one


def fit_choices(record: Selections, names: Sequence[str], features: _Features) -> Json | None:
    """`features` go by cluster, and tool id or index.

    A feature varies only between endpoints, however many trials there are. So the intervals and the test of
    prediction both leave out one cluster at a time.
    """
    places = max((len(roster.tools) for roster in record.rosters), default=0)
    clusters = _clusters(record, features, places)
    if len(clusters) < _FEWEST_CLUSTERS or not names:
        return None
    every, by_place = np.arange(len(names) + places - 1), np.arange(len(names), len(names) + places - 1)
    whole, pseudo, losses = _fit(clusters, every), [], []
    for held in clusters:
        rest = [cluster for cluster in clusters if cluster is not held]
        part = _fit(rest, every)
        pseudo.append(whole + (len(rest) * (whole - part)))
        even = np.log(held.picks.shape[1])
        losses.append([even, _loss(_fit(rest, by_place), [held], by_place)[0], _loss(part, [held], every)[0]])
    reaches = [(spread := mean_of_sample(column.tolist())).high - spread.value for column in np.array(pseudo).T]
    terms = [
        {"value": v, "low": v - reach, "high": v + reach} for v, reach in zip(whole.tolist(), reaches, strict=True)
    ]
    even, position, full = np.array(losses).T
    return {
        "clusters": len(clusters),
        "coefficients": dict(zip(names, terms, strict=False)),
        "places": terms[len(names) :],  # from the second on, against the first
        "held_out_loss": {"even": even.mean(), "position": position.mean(), "position_and_features": full.mean()},
        "gain_from_features": asdict(mean_of_sample((position - full).tolist())),
    }


def _clusters(record: Selections, features: _Features, places: int) -> list[_Lists]:
    found = []
    for key, tallies in by_cluster(record.tallies()).items():
        runs = [run for tally in tallies if (run := tally.picks(sorted(tally.queries)))]
        size = len(tallies[0].tools)
        known = [features.get((key, tool), features.get((key, n))) for n, tool in enumerate(tallies[0].tools)]
        if runs and all(values is not None for values in known):
            lists, rows = np.unique(np.concatenate([run.order for run in runs]), axis=0, return_inverse=True)
            picks = np.zeros(lists.shape)
            np.add.at(picks, rows.ravel(), np.concatenate([run.weight for run in runs]))
            own = np.array(known)[lists]
            place = np.broadcast_to(np.eye(places)[:size, 1:], (*lists.shape, places - 1))
            found.append(_Lists(np.concatenate([own, place], axis=2), picks / picks.sum()))
    return found


def _fit(clusters: Sequence[_Lists], terms: np.ndarray) -> Floats:
    def penalised(weights: Floats) -> tuple[float, Floats]:
        loss, slope = _loss(weights, clusters, terms)
        return loss + _RIDGE * float(weights @ weights), slope + 2 * _RIDGE * weights

    return np.asarray(optimize.minimize(penalised, np.zeros(len(terms)), jac=True, method="BFGS", tol=1e-8).x)


def _loss(weights: Floats, clusters: Sequence[_Lists], terms: np.ndarray) -> tuple[float, Floats]:
    """The mean log loss of a pick, and its gradient. Clusters weigh equally."""
    loss, slope = 0.0, np.zeros(len(terms))
    for cluster in clusters:
        values = cluster.terms[:, :, terms]
        logs = special.log_softmax(values @ weights, axis=1)
        loss -= float((cluster.picks * logs).sum())
        slope += np.einsum("lp,lpt->t", cluster.picks.sum(axis=1, keepdims=True) * np.exp(logs) - cluster.picks, values)
    return loss / len(clusters), slope / len(clusters)
