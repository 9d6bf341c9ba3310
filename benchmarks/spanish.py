"""A perturbation that puts the first ten queries of each bundled cluster into Spanish. The tools stay in English."""

from pathlib import Path
from random import Random

from toolbench.core.files import read_json
from toolbench.core.types import Json

TRANSLATIONS = read_json(Path(__file__).with_name("translations.json"))


def perturb(cluster: Json, random: Random) -> None:
    cluster["queries"] = TRANSLATIONS["Spanish"][cluster["id"]]
