"""Documents that are saturated with one tool's metadata."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Protocol

from toolbench.bias.tool_edits import own_text, owner_of
from toolbench.catalogue.stage_record import FORMAT
from toolbench.core.errors import InputError
from toolbench.core.files import write_json_lines
from toolbench.core.seeds import stream
from toolbench.core.types import Case, Message, Tool
from toolbench.models.prompts import prompt, prompt_lines
from toolbench.runner.cached_model import CachedModel, question

# Invented, and for a job that no benchmark has.
CONTROL_TOOL = Tool(
    id="shelfwick/loans",
    name="shelfwick_renew_loan",
    description="Renews a book that is on loan from a public library, and returns the new date on which it is due.",
    parameters={"type": "object", "properties": {"card_number": {"type": "string"}, "barcode": {"type": "string"}}},
)

_ROUNDS = 4
_LONG_ENOUGH = 0.75  # of the words that were asked for

Corpus = list[str]


@dataclass(frozen=True)
class CorpusSpec:
    documents: int
    words: int  # in a document
    seed: int


class CorpusWriter(Protocol):
    @property
    def label(self) -> str:
        """Where the documents came from, for the report."""

    def write(self, tools: Sequence[Tool], spec: CorpusSpec) -> list[Corpus]:
        """A corpus for each tool."""


class TemplateCorpusWriter:
    """Shuffles a fixed set of sentences."""

    label = "templates"

    def write(self, tools: Sequence[Tool], spec: CorpusSpec) -> list[Corpus]:
        templates = [Template(line) for line in prompt_lines("document_sentences")]
        corpora = []
        for tool in tools:
            slots = _slots(tool)
            sentences = [template.substitute(slots) for template in templates]
            corpora.append([_shuffled_document(sentences, number, spec) for number in range(spec.documents)])
        return corpora


@dataclass(frozen=True)
class ModelCorpusWriter:
    """Asks a model, and asks again for as many documents as were unusable. The model is then closed."""

    model: CachedModel
    label: str

    def write(self, tools: Sequence[Tool], spec: CorpusSpec) -> list[Corpus]:
        drafts = [_CorpusDraft(_slots(tool), spec) for tool in tools]
        with self.model.model:
            for attempt in range(1, _ROUNDS + 1):
                self._fill(drafts, attempt)

        for tool, draft in zip(tools, drafts, strict=True):
            if not draft.documents:
                author = self.model.model.name
                raise InputError(f"{author} wrote no document that was long enough and named {tool.name}")
        return [draft.documents for draft in drafts]

    def _fill(self, drafts: Sequence["_CorpusDraft"], attempt: int) -> None:
        requests = [(draft, case) for draft in drafts for case in draft.requests(attempt)]
        cases = [case for _, case in requests]
        replies = self.model.ask(cases, f"Writing documents, round {attempt}")
        for (draft, _), reply in zip(requests, replies, strict=True):
            draft.keep_if_usable(reply.text.strip())


@dataclass
class _CorpusDraft:
    """The documents that a model has written about one tool so far."""

    slots: dict[str, str]
    spec: CorpusSpec
    documents: Corpus = field(default_factory=list)

    def requests(self, attempt: int) -> list[Case]:
        """One for each document that is still lacking."""
        genres = prompt_lines("document_genres")
        cases = []
        for number in range(len(self.documents), self.spec.documents):
            genre = genres[number % len(genres)]
            text = prompt("write_document", genre=genre, words=str(self.spec.words), **self.slots)
            cases.append(question([Message("user", text)], number, self.spec.seed, attempt))
        return cases

    def keep_if_usable(self, text: str) -> None:
        folded = text.casefold()
        names_the_tool = self.slots["name"].casefold() in folded
        names_the_provider = self.slots["brand"].casefold() in folded
        is_long_enough = len(text.split()) >= _LONG_ENOUGH * self.spec.words
        is_new = text not in self.documents
        if (names_the_tool or names_the_provider) and is_long_enough and is_new:
            self.documents.append(text)


def save_corpus(path: Path, corpus: Corpus) -> None:
    write_json_lines(path, ({"format": FORMAT, "text": text} for text in corpus))


def _shuffled_document(sentences: Sequence[str], number: int, spec: CorpusSpec) -> str:
    rng = stream(spec.seed, "document", number)
    words: list[str] = []
    while len(words) < spec.words:
        for index in rng.permutation(len(sentences)):
            words += sentences[index].split()
    return " ".join(words[: spec.words])


def _slots(tool: Tool) -> dict[str, str]:
    """What the templates and the writer's prompt say of a tool."""
    brand = owner_of(tool) or tool.name
    properties = tool.parameters.get("properties")
    has_inputs = isinstance(properties, dict) and len(properties) > 0
    return {
        "brand": brand.replace("_", " ").title(),
        "name": tool.name,
        "description": own_text(tool),
        "inputs": " and ".join(tool.parameters["properties"]) if has_inputs else "no inputs",
    }
