"""Training the bias out: a LoRA adapter, fitted on other clusters than those that judge it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from toolbench.bias.clusters import Cluster, ClusterSet
from toolbench.confusion.trained_on import record_templates
from toolbench.core.digests import digest
from toolbench.core.errors import Argument, InputError, RequestError
from toolbench.core.seeds import stream
from toolbench.core.store import Run, is_run
from toolbench.mitigation.lesson_tokens import LessonWriter
from toolbench.mitigation.lessons import make_lessons, overlapping
from toolbench.models.base import Dtype, Model
from toolbench.training.recipe import Family, Recipe, UpperRecipe

if TYPE_CHECKING:
    from toolbench.models.local.model import LocalModel

PresetName = Literal["cpu", "gpu"]

_FEWEST_CLUSTERS = 2  # so that there are distractors
_IN_PLACE_OF_ZERO = 0.5  # a greedy choice has no gradient


@dataclass(frozen=True, kw_only=True)
class AdapterPreset:
    lists: int
    evenness: float = 0.8  # the weight in the loss of even shares, against that of picking an able tool
    held_every: int  # on one list in so many, the rest of the reply is held to the base model's
    closeness: float  # the weight of that in the loss
    recipe: Recipe


PRESETS: dict[PresetName, AdapterPreset] = {
    "cpu": AdapterPreset(
        lists=320,
        held_every=5,
        closeness=4,
        recipe=UpperRecipe(frozen=0.5, rank=16, alpha=16, learning_rate=2e-4, batch=1, warmup=0.03, checkpoints=1),
    ),
    "gpu": AdapterPreset(
        lists=3000,
        held_every=1,
        closeness=2,
        recipe=Recipe(rank=32, alpha=32, learning_rate=2e-4, batch=1, accumulation=4, warmup=0.03, checkpoints=1),
    ),
}


def with_weights(model: Model) -> "LocalModel":
    if model.name.startswith("hf:"):
        from toolbench.models.local.model import LocalModel

        if isinstance(model, LocalModel) and not model.weights.adapter:
            return model
    raise InputError(f"{model.name}: the method train needs the weights, so it is for an hf: model with no adapter")


@dataclass(frozen=True)
class AdapterTraining:
    model: "LocalModel"
    preset: AdapterPreset
    practice: ClusterSet
    judged: ClusterSet
    parent: Path  # of its folder

    def __post_init__(self) -> None:
        if len(self.clusters) < _FEWEST_CLUSTERS:
            raise InputError(
                f"training needs {_FEWEST_CLUSTERS} clusters that share no id, provider, tool name or query with the "
                f"benchmark that judges it, and has {len(self.clusters)}; give others with ",
                Argument("train_on"),
            )

    @cached_property
    def left_out(self) -> list[str]:
        return overlapping(self.practice, self.judged)

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [cluster for cluster in self.practice.clusters if cluster.id not in self.left_out]

    @property
    def temperature(self) -> float:
        """At which the shares are evened out."""
        return float(self.model.identity["sent"]["temperature"]) or _IN_PLACE_OF_ZERO

    @cached_property
    def folder(self) -> Path:
        """Named after all that decides the adapter, so that audits of other tools, or by sampling, share it."""
        identity = self.model.identity
        prompting = [identity["protocol"], identity["chat_template"]]
        clusters = [cluster.to_json() for cluster in self.clusters]
        base = {**self.model.weights.identity, "dtype": None}
        settings = digest(base, prompting, self.temperature, asdict(self.preset), clusters)
        return self.parent / f"adapter-{settings[:8]}"

    @property
    def adapter(self) -> Path:
        return self.folder / f"step-{self.preset.recipe.steps(self.preset.lists)}"

    def trained(self) -> "LocalModel":
        """The model with its adapter, after whatever training is left."""
        if not self.adapter.is_dir():
            self._train()
        record_templates(self.adapter, ())
        return self.model.varied(adapter=str(self.adapter.resolve()))

    def _train(self) -> None:
        from toolbench.training.choice_loss import ChoiceLoss
        from toolbench.training.trainer import train

        try:
            families = self._families()
        except RequestError as error:
            raise InputError(f"{self.model.name} cannot be trained on these clusters: {error}") from error

        self.model.close()  # the trainer loads a copy of its own
        loss = ChoiceLoss(self.temperature, self.preset.evenness, self.preset.closeness)
        weights = self.model.varied(dtype=self._dtype()).weights
        train(weights, families, self.preset.recipe, self.folder, loss)

    def _dtype(self) -> Dtype:
        """Training bears the rounding of bfloat16, which a measurement may not. One that has begun keeps its own."""
        from toolbench.models.local.kernels import has_bfloat16

        if is_run(self.folder):
            begun: Dtype = Run(self.folder).identity["model"]["dtype"]
            return begun
        weights = self.model.weights
        return "bfloat16" if weights.device == "cpu" and has_bfloat16() else weights.dtype

    def _families(self) -> list[Family]:
        seed = self.preset.recipe.seed
        writer = LessonWriter(self.model.template)
        families = []
        for number, lesson in enumerate(make_lessons(self.clusters, self.preset.lists, seed)):
            if number % self.preset.held_every:
                families.append(writer.picks(lesson))
            else:
                families.append(writer.picks_and_the_rest(lesson, stream(seed, "arguments", number)))
        return families
