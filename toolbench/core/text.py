"""Other people's text: showing it without letting it act, and taking it apart."""

import re

# Control characters, lone surrogates and the overrides that reorder a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese go by the character
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def printable(text: str) -> str:
    """One line in which every control character is spelled out."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def inert_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    cell = printable_lines(text)
    looks_like_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if looks_like_formula else cell


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s", text.strip(), maxsplit=1)[0]


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def name_words(name: str) -> list[str]:
    """The words of an identifier, such as getIPLocation."""
    return words(_CAMEL_JOINT.sub(" ", name))


def count(number: int, noun: str, plural: str = "") -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
