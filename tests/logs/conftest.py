from pathlib import Path

import pytest

from toolbench.bias.score import score_selections
from toolbench.cli.flags.model import EmbedderFlags
from toolbench.cli.flags.tools import LogFlags
from toolbench.cli.logs import read_logs


@pytest.fixture
def read():
    """A log's report, without the page that takes most of a command's time."""

    def run(*paths, group="sea=tide_a,tide_b", only_model=None):
        flags = LogFlags(group=(group,), only_model=only_model)
        return score_selections(read_logs([Path(path) for path in paths], flags, EmbedderFlags(), Path("out")))

    return run
