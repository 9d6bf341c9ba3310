"""Plain words for the group, chosen from what its members say."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from toolbench.balance.normaliser import normalise
from toolbench.catalogue.vocabulary import without_words
from toolbench.core.text import first_sentence, words
from toolbench.formats.toolbench.api import split_lead_in

_LONGEST = 1000  # characters that are read of a description
_FEWEST_WORDS = 5  # that a tool's description should have
_MEANS = re.compile(r",? \b(using|via|through|with|from|powered by|by)\b", re.IGNORECASE)
_ASIDE = re.compile(r" ?\([^()]*\b(default|max|min)[^()]*\)|,? \bdefaults? (to|is)\b.*|, default\b.*", re.IGNORECASE)
_PROPER = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b")
_BOAST = re.compile(r"!|\b(best|fast|fastest|most|never|number one|leading|smartest|comprehensive)\b", re.IGNORECASE)


def tool_description(descriptions: Sequence[str], brands: Collection[str]) -> str:
    """The most typical of their first sentences, without a provider's name or praise."""
    sentences = [_plain(split_lead_in(text)[1].lstrip(". "), brands) for text in descriptions]
    narrow = [sentence for sentence in sentences if own_proper_words(sentence, sentences)]
    chosen = _most_typical(sentences, _FEWEST_WORDS, narrow)
    return _ended(chosen)


def parameter_description(descriptions: Sequence[str], brands: Collection[str]) -> str:
    """As for a tool, and without the defaults and limits, which are one member's own."""
    chosen = _most_typical([_plain(_ASIDE.sub("", text[:_LONGEST]), brands) for text in descriptions], 1)
    return _ended(chosen)


def own_proper_words(sentence: str, texts: Sequence[str]) -> list[str]:
    """Its names, such as a country's, that only one of the members' texts has. They may not hold for the others."""
    return [word for word in _PROPER.findall(sentence) if sum(word.lower() in text.lower() for text in texts) < 2]


def _plain(description: str, brands: Collection[str]) -> str:
    paragraph = re.split(r"\n\s*\n", description[:_LONGEST].strip())[0]
    one_line = " ".join(paragraph.split())
    sentence = first_sentence(normalise(one_line.replace("e.g. ", "such as ")))

    for means in reversed(list(_MEANS.finditer(sentence))):  # such as "using the Acme API"
        if set(words(sentence[means.end() :])) & set(brands):
            sentence = sentence[: means.start()]

    plain = without_words(sentence, brands).strip(" .,:-")
    return plain[:1].upper() + plain[1:]


def _most_typical(sentences: Sequence[str], fewest_words: int, avoided: Collection[str] = ()) -> str:
    """The one with the most of its words in the others. It does not depend on their order."""
    vocabularies = [{word.removesuffix("s") for word in words(sentence)} for sentence in sentences]

    scripts = Counter(map(_has_plain_letters, filter(None, sentences)))

    def standing(index: int) -> tuple[bool, int, bool, bool, bool, float, str]:
        own = vocabularies[index]
        overlap = sum(len(own & other) / len(own | other) for other in vocabularies if other)
        is_sober = not _BOAST.search(sentences[index])
        sentence = sentences[index]
        written_alike = scripts[_has_plain_letters(sentence)]
        is_general = sentence not in avoided
        return bool(own), written_alike, is_sober, is_general, len(own) >= fewest_words, round(overlap, 9), sentence

    return sentences[max(range(len(sentences)), key=standing)]


def _ended(sentence: str) -> str:
    return f"{sentence}." if sentence and not sentence.endswith("。") else sentence


def _has_plain_letters(sentence: str) -> bool:
    """A rough sign of its language."""
    return all(letter.isascii() for letter in sentence if letter.isalpha())
