"""What tools' words give away: which name a provider, and which name the job. The word lists are English."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from toolbench.core.text import first_sentence, name_words, words
from toolbench.formats.tools.endpoint import Endpoint

_FILLER = frozenset(
    "a an and api apis by for from in io com mcp of on or server servers the to tool tools with".split()  # noqa: SIM905
)
_READING = frozenset("get fetch retrieve lookup look find query check read obtain show".split())  # noqa: SIM905
_ADDING = frozenset({"add", "create", "insert", "save", "write", "upload", "push"})
_CHANGING = frozenset({"update", "edit", "modify", "change", "patch", "set", "rename", "move", "merge"})
_REMOVING = frozenset({"delete", "remove", "cancel", "close", "drop", "clear"})
_VERBS_BY_ACT = {"read": _READING | {"list", "search"}, "add": _ADDING, "change": _CHANGING, "remove": _REMOVING}

_VERSION = re.compile(r"v?\d+")
_STANDS_ALONE = re.compile(r"(?<![\w./@-])\w+(?![\w/@]|\.\w)")  # and not as part of an address
_CAPITALISED_MID_SENTENCE = re.compile(r"(?<=[a-z,] )[A-Z][a-z]\w*")
_FIRST_OR_LOWER_CASE = re.compile(r"^\w+|\b[a-z]+\b")
_WORD_OR_POSSESSIVE = re.compile(r"(?P<word>[^\W_]+)(?:['’]s)?")

# In characters.
_LONGEST_DESCRIPTION = 2000
_LONGEST_NAME = 60
_SHORTEST_TELLING_WORD = 3


def job_words(name: str) -> list[str]:
    return [word for word in name_words(name) if word not in _FILLER and not _VERSION.fullmatch(word)]


def brand_words(members: Sequence[Endpoint]) -> set[str]:
    """The words that may name these endpoints' providers, for leaving out of a comparison. `brands` is surer.

    A word is ordinary if some description has it in lower case, or if most of them have it.
    """
    candidates = set[str]()
    as_written = set[str]()
    holders = Counter[str]()
    for member in members:
        # After the provider's own name comes the job, even where it is written as in "Acme Place Search".
        candidates |= _provider_words(member) if _is_prefixed(member) else proper_words(member)
        as_written |= words_as_written(member)
        holders.update(set(job_words(f"{member.provider} {member.name} {_texts(member)}")))

    def is_ordinary(word: str) -> bool:
        is_in_lower_case = word in as_written or f"{word}s" in as_written
        return is_in_lower_case or holders[word] > max(len(members) / 2, 1)

    return {word for word in candidates if len(word) >= _SHORTEST_TELLING_WORD and not is_ordinary(word)}


def words_as_written(endpoint: Endpoint) -> set[str]:
    """Those of its descriptions, with their capitals."""
    return set(_STANDS_ALONE.findall(_texts(endpoint)))


def proper_words(endpoint: Endpoint) -> set[str]:
    """Those of its provider's name, and those of its own name that its description capitalises."""
    of_provider = _provider_words(endpoint)
    of_name = {*words(endpoint.name), *name_words(endpoint.name)}

    capitalised = " ".join(_CAPITALISED_MID_SENTENCE.findall(_description(endpoint)))
    proper = of_provider | of_name.intersection(words(capitalised))
    return proper - _FILLER


def _provider_words(endpoint: Endpoint) -> set[str]:
    return {*job_words(endpoint.provider), *words(endpoint.provider)} - _FILLER


def _is_prefixed(endpoint: Endpoint) -> bool:
    name = job_words(endpoint.name)
    return len(name) > 1 and name[:1] == job_words(endpoint.provider)[:1]


def without_words(text: str, unwanted: Collection[str]) -> str:
    def unless_unwanted(match: re.Match[str]) -> str:
        return "" if match["word"].casefold() in unwanted else match[0]

    kept = _WORD_OR_POSSESSIVE.sub(unless_unwanted, text)
    return " ".join(kept.split())


def shared_name(members: Sequence[Endpoint]) -> str:
    """A name for their job, from the words that at least half of their names share."""
    unwanted = _READING | brand_words(members)
    names = []
    uses = Counter[str]()
    for member in members:
        name = [word for word in job_words(member.name) if word not in unwanted]
        names.append(name)
        uses.update(set(name))

    enough = max(len(members) / 2, 2)

    def common_words(name: list[str]) -> list[str]:
        return [word for word in name if uses[word] >= enough]

    chosen = max(map(common_words, names), key=len) or names[0] or ["group"]
    return "_".join(dict.fromkeys(chosen))[:_LONGEST_NAME]


def act_differently(one: Endpoint, other: Endpoint) -> bool:
    """Whether their names say that they read, add, change or remove, and not the same of these."""
    acts = _acts(one)
    other_acts = _acts(other)
    if acts and other_acts:
        return acts.isdisjoint(other_acts)

    # A name without a verb may well read or add.
    stated = acts or other_acts
    return "change" in stated or "remove" in stated


def _acts(endpoint: Endpoint) -> set[str]:
    name = name_words(endpoint.name)
    return {act for act, verbs in _VERBS_BY_ACT.items() if verbs.intersection(name)}


def are_siblings(one: Endpoint, other: Endpoint) -> bool:
    """Whether they are named on one scheme and told apart on purpose, as list_orders and list_refunds are."""
    if _is_prefixed(one) and _is_prefixed(other):
        return bool(set(job_words(one.name)).symmetric_difference(job_words(other.name)) - _READING)

    shared = set(job_words(one.name)) & set(job_words(other.name))
    return bool(shared) and (_stands_out(one, other) or _stands_out(other, one))


def _stands_out(one: Endpoint, other: Endpoint) -> bool:
    """An ordinary word of its name is what it says it does, and the other never mentions it."""
    telling = [word for word in job_words(one.name) if word not in _READING and len(word) >= _SHORTEST_TELLING_WORD]
    said = _FIRST_OR_LOWER_CASE.findall(first_sentence(_description(one)))
    mentioned_by_other = name_words(other.name) + words(_description(other))

    named_and_said = _stems(telling) & _stems(said)
    return bool(named_and_said - _stems(mentioned_by_other))


def _stems(listed: Sequence[str]) -> set[str]:
    return {word.casefold().removesuffix("s") for word in listed}


def _texts(endpoint: Endpoint) -> str:
    return f"{endpoint.provider_description[:_LONGEST_DESCRIPTION]} {_description(endpoint)}"


def _description(endpoint: Endpoint) -> str:
    return endpoint.description[:_LONGEST_DESCRIPTION]
