"""How stage 5's reports name the way in which the model chose."""

from toolbench.core.types import Json


def describe_choice(settings: Json) -> str:
    if settings.get("choice") == "exact":
        return "Forced choice, computed exactly"
    return "Free sampling"
