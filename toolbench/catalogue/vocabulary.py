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
_CHANGES = {
    verb: kind
    for kind, verbs in {
        "add": ("add", "create", "insert", "save", "write", "upload", "push"),
        "change": ("update", "edit", "modify", "change", "patch", "set", "rename", "move", "merge"),
        "remove": ("delete", "remove", "cancel", "close", "drop", "clear"),
    }.items()
    for verb in verbs
}
_VERBS = frozenset({*_CHANGES, *_READING, "list", "search"})
_STANDS_ALONE = re.compile(r"(?<![\w./@-])\w+(?![\w/@]|\.\w)")  # and not as part of an address
_LONGEST = 2000  # characters of a description


def job_words(name: str) -> list[str]:
    return [word for word in name_words(name) if word not in _FILLER and not re.fullmatch(r"v?\d+", word)]


def brand_words(members: Sequence[Endpoint]) -> set[str]:
    """The words that name these endpoints' providers and not their job.

    A word is ordinary if some description has it in lower case, or if most of them have it.
    """
    texts = [f"{member.provider_description[:_LONGEST]} {member.description[:_LONGEST]}" for member in members]
    as_written = set(_STANDS_ALONE.findall(" ".join(texts)))
    holders = Counter(
        word for m, text in zip(members, texts, strict=True) for word in set(job_words(f"{m.provider} {m.name} {text}"))
    )
    return {
        word
        for member in members
        for word in _proper_words(member)
        if len(word) > 2 and not {word, f"{word}s"} & as_written and holders[word] <= max(len(members) / 2, 1)
    }


def _proper_words(endpoint: Endpoint) -> set[str]:
    mid_sentence = set(words(" ".join(re.findall(r"(?<=[a-z,] )[A-Z][a-z]\w*", endpoint.description[:_LONGEST]))))
    named = {*job_words(endpoint.provider), *words(endpoint.provider)}
    return (named | mid_sentence & set(words(endpoint.name) + name_words(endpoint.name))) - _FILLER


def without_words(text: str, unwanted: Collection[str]) -> str:
    kept = re.sub(r"([^\W_]+)(?:['’]s)?", lambda match: "" if match[1].casefold() in unwanted else match[0], text)
    return " ".join(kept.split())


def shared_name(members: Sequence[Endpoint]) -> str:
    """A name for their job, from the words that at least half of their names share."""
    unwanted = _READING | brand_words(members)
    names = [[word for word in job_words(member.name) if word not in unwanted] for member in members]
    uses = Counter(word for name in names for word in set(name))
    common = [[word for word in name if uses[word] >= max(len(members) / 2, 2)] for name in names]
    longest = max(common, key=len)
    return "_".join(dict.fromkeys(longest or names[0] or ["group"]))[:60]


def act_differently(one: Endpoint, other: Endpoint) -> bool:
    """Whether their names say that they read, add, change or remove, and not the same of these."""
    acts = [{_CHANGES.get(word, "read") for word in name_words(e.name) if word in _VERBS} for e in (one, other)]
    changes = any(act & {"change", "remove"} for act in acts)
    return not acts[0] & acts[1] and (all(acts) or changes)


def are_siblings(one: Endpoint, other: Endpoint) -> bool:
    """Whether they are named on one scheme and told apart on purpose, as list_orders and list_refunds are."""
    shared = set(job_words(one.name)) & set(job_words(other.name))
    return bool(shared) and (_stands_out(one, other) or _stands_out(other, one))


def _stands_out(one: Endpoint, other: Endpoint) -> bool:
    """An ordinary word of its name is what it says it does, and the other never mentions it."""
    summary = first_sentence(one.description[:_LONGEST])
    said = {_stem(word) for word in re.findall(r"^\w+|\b[a-z]+\b", summary)}
    theirs = {_stem(word) for word in name_words(other.name) + words(other.description[:_LONGEST])}
    return any(_stem(word) in said - theirs for word in job_words(one.name) if word not in _READING and len(word) > 2)


def _stem(word: str) -> str:
    return word.casefold().removesuffix("s")
