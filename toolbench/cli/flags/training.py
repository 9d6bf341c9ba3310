"""The flags of the method train."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter
from cyclopts.validators import Number

from toolbench.bias.clusters import ClusterSet
from toolbench.cli.flags.values import Count, Paths, Positive
from toolbench.mitigation.adapter import PRESETS, AdapterTraining, PresetName, with_weights
from toolbench.models.base import Model


@Parameter(name="*", group=Group("The method train", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class TrainingFlags:
    preset: PresetName | None = None
    "cpu is sized for the default model on a laptop, and gpu trains on many more lists. cpu if not given."
    train_on: Paths = ()
    "Benchmark files to practise on, in place of the bundled practice clusters."
    lists: Count | None = None
    "How many lists of tools to train on, if not the preset's number."
    learning_rate: Positive | None = None
    "At its peak, if not the preset's."
    adapters: Path | None = None
    "The folder in which the adapter is kept, and found again. That of --out, or else runs/, if not given."
    near_misses: Annotated[int, Parameter(validator=Number(gte=0))] = 100
    "Rows of the confusion benchmark on which the adapter is checked."

    def training(
        self, model: Model, practice: ClusterSet, judged: ClusterSet, seed: int, parent: Path
    ) -> AdapterTraining:
        preset = PRESETS[self.preset or "cpu"]
        recipe = replace(preset.recipe, seed=seed, learning_rate=self.learning_rate or preset.recipe.learning_rate)
        preset = replace(preset, recipe=recipe, lists=self.lists or preset.lists)
        return AdapterTraining(with_weights(model), preset, practice, judged, self.adapters or parent)
