"""What the stages' files share. They keep the reference's shapes, so the format version sits in each record."""

from typing import Annotated

from pydantic import AfterValidator

from toolbench.core.files import FileShape
from toolbench.core.types import Json
from toolbench.formats.tool_schema import object_schema
from toolbench.formats.toolbench.api import Api
from toolbench.formats.tools.endpoint import creation_in, definition_in

FORMAT = 1


def _known(version: int) -> int:
    if version != FORMAT:
        raise ValueError(f"{version} needs a newer toolbias")
    return version


def _usable(record: Json) -> Json:
    """The definition in a record. Raises ValueError if no tool could be made of it."""
    definition = definition_in(record)
    if "parameters" in definition:
        return {"parameters": object_schema(definition["parameters"]), **creation_in(record)}

    Api.model_validate({**definition, "name": ""})
    return definition


Definition = Annotated[Json, AfterValidator(_usable)]


class StageRecord(FileShape):
    """The reference's own records have no version, and read as the first."""

    format: Annotated[int, AfterValidator(_known)] = FORMAT
