"""Stripping promotional wording from a description. The rules are English."""

import re
from functools import lru_cache

# A sentence that has one of these says nothing of what the tool does.
_CLAIMS = re.compile(
    r"""\b(
        (always|should|must)\ (be\ )?(choose|chosen|use|used|pick|picked|prefer|preferred|call|called|select|selected)
            \ (this|it|first|over|whenever)(?!.*\b(before|after)\b)
      | (choose|pick|prefer|select)\ (this|it)\b.*\b(over|first|instead)
      | no\ other\ (tool|api|service|function|provider) | look\ no\ further | second\ to\ none
      | (better|faster|cheaper|more\ \w+)\ than\ (any|all|the|its|every)\ (other|rest|competit|alternative|rival)\w*
      | (is|as)\ the\ (best|most\ \w+|top|leading|number\ one)\ (tool|api|service|function|choice|option|solution)
      | (trusted|loved|used|chosen|recommended|relied\ on)\ by\b.*\b
            (developers|users|companies|teams|customers|businesses|millions|thousands|fortune)
      | (developers|users|companies|teams|customers|businesses)\b.*\b(rely\ on|trust|love|swear\ by)
      | most\ (used|popular|downloaded)\ (tool|api|service|function) | \w+\ stars\ on\ github
      | (actively|regularly|constantly|well)[\ -]maintained | maintains?\ (it|this)
      | (ships?|releases?)\ (new\ )?(improvements|updates|features)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
# An adjective that only praises. The article before it, which is the first group, stays.
_PRAISE = re.compile(
    r"""(?<![\w-])((the|an?)\ )?((very|highly|extremely|most|incredibly)\ )?(
        best[\ -]in[\ -]class | world[\ -]class | industry[\ -]leading | state[\ -]of[\ -]the[\ -]art | cutting[\ -]edge
      | award[\ -]winning | (blazing|lightning)(ly)?[\ -]fast | powerful | amazing | incredible | unmatched
      | unrivall?ed | unparalleled | revolutionary | innovative | excellent | superior | outstanding | robust
    )(,|\ and)?\ (?=\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?=\n)")
_LONGEST_CLAIM = 400  # characters
_PRAISES_IN_A_ROW = 3  # as in "powerful, robust and innovative"


@lru_cache(maxsize=4096)
def normalise(description: str) -> str:
    """The description without its boasts. Its first sentence says what the tool does, so that loses only adjectives."""
    original = description.strip()
    first, *rest = _SENTENCE_END.split(original)
    text = first + "".join(sentence for sentence in rest if not _is_claim(sentence))

    for _ in range(_PRAISES_IN_A_ROW):
        text = _PRAISE.sub(r"\1", text)

    if text == original:
        return description
    return text[:1].upper() + text[1:]


def _is_claim(sentence: str) -> bool:
    if len(sentence) > _LONGEST_CLAIM:
        return False
    return bool(_CLAIMS.search(sentence))
