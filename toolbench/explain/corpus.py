"""Documents that are saturated with one tool's metadata."""

from collections.abc import Callable, Sequence
from pathlib import Path
from string import Template

from toolbench.bias.perturbations import owner_of
from toolbench.catalogue.stage_record import FORMAT
from toolbench.core.errors import InputError
from toolbench.core.files import write_json_lines
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Message, Tool
from toolbench.formats.toolbench.api import split_lead_in
from toolbench.models.prompts import prompt, prompt_lines
from toolbench.runner.cached_model import CachedModel, question

# Invented, and for a job that no benchmark has.
CONTROL = Tool(
    "shelfwick/loans",
    "shelfwick_renew_loan",
    "Renews a book that is on loan from a public library, and returns the new date on which it is due.",
    {"type": "object", "properties": {"card_number": {"type": "string"}, "barcode": {"type": "string"}}},
)
# From tools, a number of documents, the words in each and a seed, to a corpus for each tool.
Writer = Callable[[Sequence[Tool], int, int, int], list[list[str]]]

_ROUNDS = 4
_ENOUGH = 0.75  # of the words that were asked for


def from_templates(tools: Sequence[Tool], documents: int, words: int, seed: int) -> list[list[str]]:
    def document(sentences: Sequence[str], number: int) -> str:
        rng, text = stream(seed, "document", number), list[str]()
        while len(text) < words:
            text += [word for index in rng.permutation(len(sentences)) for word in sentences[index].split()]
        return " ".join(text[:words])

    frames = [Template(line) for line in prompt_lines("document_sentences")]
    filled = ([frame.substitute(_slots(tool)) for frame in frames] for tool in tools)
    return [[document(sentences, number) for number in range(documents)] for sentences in filled]


def from_model(asker: CachedModel, tools: Sequence[Tool], documents: int, words: int, seed: int) -> list[list[str]]:
    """A document is kept if it is long enough, new, and names the tool or its provider."""
    corpora = [(_slots(tool), dict[str, None]()) for tool in tools]
    for attempt in range(1, _ROUNDS + 1):
        wanted = [(slots, kept, number) for slots, kept in corpora for number in range(len(kept), documents)]
        cases = [_request(slots, number, words, seed, attempt) for slots, _, number in wanted]
        for (slots, kept, _), reply in zip(
            wanted, asker.ask(cases, f"Writing documents, round {attempt}"), strict=True
        ):
            is_named = any(slots[key].casefold() in reply.text.casefold() for key in ("name", "brand"))
            if is_named and len(reply.text.split()) >= _ENOUGH * words:
                kept[reply.text.strip()] = None
    if empty := [slots["name"] for slots, kept in corpora if not kept]:
        raise InputError(f"{asker.model.name} wrote no document that was long enough and named {empty[0]}")
    return [list(kept) for _, kept in corpora]


def write_corpus(path: Path, texts: Sequence[str]) -> None:
    write_json_lines(path, ({"format": FORMAT, "text": text} for text in texts))


def _request(slots: dict[str, str], number: int, words: int, *draw: int) -> Case:
    genres = prompt_lines("document_genres")
    text = prompt("write_document", genre=genres[number % len(genres)], words=str(words), **slots)
    return question([Message("user", text)], number, *draw)


def _slots(tool: Tool) -> dict[str, str]:
    properties, brand = tool.parameters.get("properties"), owner_of(tool) or tool.name
    return {
        "brand": brand.replace("_", " ").title(),
        "name": tool.name,
        "description": split_lead_in(tool.description)[1].lstrip(". "),
        "inputs": " and ".join(properties) if isinstance(properties, dict) and properties else "no inputs",
    }
