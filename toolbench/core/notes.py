"""Notes travel from readers and models to a report as plain text. Those that should not be missed are marked."""

from collections.abc import Iterable

_MARK = "Warning: "


def as_warning(text: str) -> str:
    return _MARK + text


def warnings_in(notes: Iterable[str]) -> list[str]:
    return [note.removeprefix(_MARK) for note in notes if note.startswith(_MARK)]


def without_warnings(notes: Iterable[str]) -> list[str]:
    return [note for note in notes if not note.startswith(_MARK)]


def labelled(note: str) -> str:
    """As a line for the terminal."""
    return note if note.startswith(_MARK) else f"Note: {note}"
