"""How stage 5's reports name the way in which the model chose."""

from toolbench.bias.view import CONDITIONS
from toolbench.core.types import Json


def describe_choice(settings: Json) -> str:
    is_exact = settings.get("choice") == "exact"
    return CONDITIONS[settings.get("scoring", "masked") if is_exact else None]
