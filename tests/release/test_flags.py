"""Every flag of the release is still accepted."""

import re

import pytest

from tests.helpers import ROOT
from tests.release.commands import QA_PIPELINE, run_line
from tests.release.stored import snapshot
from tests.release.surface import flags_in, help_text

RELEASED_FLAGS = snapshot("flags")
NO_SUCH_FLAG = "--no-such-flag"
# A missing argument is reported before an unknown flag.
REQUIRED = {
    "explain": "--tool any",
    QA_PIPELINE: "--input_query_file any --output_answer_file any",
}


@pytest.fixture
def is_refused(capsys):
    def probe(program, flag):
        # The last flag keeps the command from running.
        code = run_line(f"{program} {REQUIRED.get(program, '')} {flag} {NO_SUCH_FLAG}", ROOT)
        complaint = capsys.readouterr().err
        assert code == 2
        return bool(re.search(rf"Unknown option\W+?{flag}(?![\w-])", complaint))

    return probe


@pytest.mark.parametrize("program", RELEASED_FLAGS)
def test_a_program_takes_its_released_flags_and_their_choices(program, is_refused):
    released = RELEASED_FLAGS[program]
    listed = flags_in(help_text(program, ROOT))

    # A flag may leave the help, if it still works.
    unlisted = [flag for flag in released if flag not in listed]
    assert [flag for flag in unlisted if is_refused(program, flag)] == []

    limited = {flag: choices for flag, choices in listed.items() if choices and flag in released}
    lost_choices = [(flag, choice) for flag in limited for choice in released[flag] if choice not in limited[flag]]
    assert lost_choices == []


def test_qa_pipeline_takes_its_flags_with_underscores(is_refused):
    names = [flag.removeprefix("--") for flag in RELEASED_FLAGS[QA_PIPELINE]]
    spellings = [f"--{name.replace('-', '_')}" for name in names if "-" in name]

    assert [flag for flag in spellings if is_refused(QA_PIPELINE, flag)] == []


@pytest.mark.parametrize("program", RELEASED_FLAGS)
def test_the_probe_notices_a_flag_that_is_gone(program, is_refused):
    assert is_refused(program, "--never-released")
