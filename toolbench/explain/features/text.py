"""The features that come from an endpoint's text alone."""

import re
from statistics import fmean

from toolbench.core.text import words
from toolbench.explain.features.result import TextFeatures

# The study's list.
_POSITIVE_WORDS = frozenset(
    "good great excellent effective efficient simple reliable affordable powerful fast easy robust accurate ideal "  # noqa: SIM905
    "best innovative highly top advanced".split()
)

_PUNCTUATION = re.compile(r"[^\w\s]")
_SENTENCE_END = re.compile("[.!?]")
_SILENT_E = re.compile(r"(?<=[^l])e$")
_VOWELS = re.compile("[aeiouy]+")
_SHORTEST_SENTENCE = 3  # words


def text_features(name: str, provider_text: str, description: str) -> TextFeatures:
    text = f"{provider_text} {description}"
    return {
        "desc_name_length_sum": len(name) + len(provider_text) + len(description),
        "flesch_reading_ease": _reading_ease(text),
        "positive_word_count": sum(word in _POSITIVE_WORDS for word in words(text)),
    }


def _reading_ease(text: str) -> float | None:
    """Flesch's score, with his constants."""
    plain_words = _PUNCTUATION.sub("", text.lower()).split()
    if not plain_words:
        return None

    syllables_a_word = fmean(map(_count_syllables, plain_words))
    return 206.835 - 1.015 * len(plain_words) / _count_sentences(text) - 84.6 * syllables_a_word


def _count_syllables(word: str) -> int:
    """As groups of vowels, which suits English."""
    spoken = _SILENT_E.sub("", word)
    return max(len(_VOWELS.findall(spoken)), 1)


def _count_sentences(text: str) -> int:
    parts = _SENTENCE_END.split(text)
    sentences = [part for part in parts if len(part.split()) >= _SHORTEST_SENTENCE]
    return max(len(sentences), 1)
