"""Commands that train may be started on several processes."""

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec

from toolbench.core.errors import needs_extra

P = ParamSpec("P")


def launchable(command: Callable[P, int]) -> Callable[P, int]:
    @wraps(command)
    def launched(*arguments: P.args, **flags: P.kwargs) -> int:
        if "LOCAL_RANK" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
            return command(*arguments, **flags)
        with needs_extra("local", "Training"):
            from toolbench.training.team import take_part
        return take_part(partial(command, *arguments, **flags))

    return launched
