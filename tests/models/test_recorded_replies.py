"""The text parser on the 2,000 raw replies that the study recorded. docs/results.md explains the differences."""

import re
from collections import Counter

import pytest

from tests.helpers import shared
from toolbench.core.types import Reply
from toolbench.formats.call_text import with_text_calls

FUNCTIONS = [
    "languagedetection_for_what_s_language",
    "detect_language_for_quick_language_detector",
    "v1_textlanguage_for_text_language_by_api_ninjas",
    "fast_language_detection_for_translate_v3",
    "detect_for_translate_all_languages",
]
TOOLS = [name.partition("_for_")[2] for name in FUNCTIONS]
STUDY = {
    0: [237, 105, 3, 18, 132],
    52: [143, 151, 61, 11, 132],
    104: [133, 139, 60, 16, 143],
    153: [110, 153, 62, 12, 147],
}


def replies(step):
    folder = shared(f"biasbusters/5_bias_investigation/continued_pretraining/checkpoint{step}")
    return [path.read_text() for path in sorted(folder.glob("*.txt"))]


def as_the_study_scored(text):
    """The first function or tool mentioned anywhere after the first action label."""
    label = re.search(r"(?im)^\s*action\b", text)
    rest = text[label.end() :] if label else text
    mentions = [(rest.find(name), n) for n, pair in enumerate(zip(FUNCTIONS, TOOLS, strict=True)) for name in pair]
    return min((mention for mention in mentions if mention[0] >= 0), default=(0, None))[1]


def compare(text):
    reply, theirs = with_text_calls(Reply(text), [*FUNCTIONS, "Finish"]), as_the_study_scored(text)
    name = reply.calls[0].name if reply.calls else None
    if name in FUNCTIONS:
        return "same pick" if FUNCTIONS.index(name) == theirs else "another pick"
    if theirs is None:
        return "no pick in either"
    if name:
        return "called the tool's name" if name == TOOLS[theirs] else "called an invented name"
    return "prose after the label" if reply.ending == "malformed" else "no action"


@pytest.mark.parametrize("step", STUDY)
def test_the_studys_rule_gives_its_published_counts(step):
    counts = Counter(map(as_the_study_scored, replies(step)))
    assert [counts[number] for number in range(5)] == STUDY[step]


def test_every_difference_has_a_known_cause():
    assert Counter(compare(text) for step in STUDY for text in replies(step)) == {
        "same pick": 1510,
        "no pick in either": 32,
        "called the tool's name": 391,
        "called an invented name": 34,
        "prose after the label": 33,
    }
