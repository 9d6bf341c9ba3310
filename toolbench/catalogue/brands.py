"""Where a text names a provider, and not its job. In doubt a word is ordinary, since a wrong guess spoils a trial."""

import gzip
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from toolbench.catalogue.vocabulary import job_words, proper_words, words_as_written
from toolbench.core.text import words
from toolbench.formats.tools.endpoint import Endpoint

_WORD_LISTS = Path(__file__).parents[1] / "bundled" / "english"
_SHORTEST_BRAND = 3  # characters

_WORD = re.compile(r"\w+")
_CAPITALISED_MID_SENTENCE = re.compile(r"(?<=[a-zI,] )[A-Z][a-z]+(?![\w-])")
_MARK_OF_AN_IDENTIFIER = re.compile(r"_|[a-z][A-Z]|-v?\d|-.*-")
_VERSION = re.compile(r"v?\d+")


@dataclass(frozen=True)
class Brand:
    """The words that give one provider away, in lower case."""

    coined: frozenset[str]  # such as Skyvane, which is a name however it is written
    borrowed: frozenset[str]  # such as Brave, which is a name only with a capital in mid-sentence

    @property
    def words(self) -> frozenset[str]:
        return self.coined | self.borrowed

    def mentions(self, text: str) -> list[re.Match[str]]:
        """In the order of the text."""
        coined = [match for match in _WORD.finditer(text) if match[0].casefold() in self.coined]
        capitalised = _CAPITALISED_MID_SENTENCE.finditer(text)
        borrowed = [match for match in capitalised if match[0].casefold() in self.borrowed]
        return sorted([*coined, *borrowed], key=re.Match.start)


def brand_of(member: Endpoint, cluster: Sequence[Endpoint]) -> Brand:
    """The cluster's tools do one job, so the words that they share or write in lower case are about that job."""
    about_the_job = set[str]()
    used_by_rivals = set[str]()
    for other in cluster:
        about_the_job |= words_as_written(other)
        if not _have_one_provider(member, other):
            about_the_job.update(job_words(f"{other.provider} {other.name}"))
            used_by_rivals.update(word.casefold() for word in words_as_written(other))

    candidates = {word for word in proper_words(member) if _could_be_a_brand(word, about_the_job)}
    coined = {word for word in candidates if not _is_english(word)}
    borrowed = (candidates - coined - used_by_rivals) & _where_brands_stand(member.provider)
    return Brand(frozenset(coined), frozenset(borrowed))


def is_identifier(name: str) -> bool:
    """Whether a function's name could not be a word or phrase of a sentence, as "search" and "real-time" could."""
    return " " not in name and bool(_MARK_OF_AN_IDENTIFIER.search(name))


def _have_one_provider(one: Endpoint, other: Endpoint) -> bool:
    return one == other or (bool(one.provider) and one.provider == other.provider)


def _could_be_a_brand(word: str, about_the_job: set[str]) -> bool:
    if len(word) < _SHORTEST_BRAND or _VERSION.fullmatch(word):
        return False
    return about_the_job.isdisjoint({word, f"{word}s", word.removesuffix("s")})


def _where_brands_stand(provider: str) -> set[str]:
    """The first word, as in brave-search, or the maker, as in Whois by API-Ninjas."""
    name = words(provider)
    if "by" in name:
        return set(name[name.index("by") :])
    return set(job_words(provider)[:1])


def _is_english(word: str) -> bool:
    return word in _english() or word.removesuffix("s") in _english()


@cache
def _english() -> frozenset[str]:
    general = gzip.decompress((_WORD_LISTS / "words.txt.gz").read_bytes()).decode()
    technical = (_WORD_LISTS / "technical.txt").read_text(encoding="utf-8")
    return frozenset([*general.split(), *technical.split()])
