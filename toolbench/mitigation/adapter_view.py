"""What a mitigation's report says of an adapter."""

from collections.abc import Iterator

from toolbench.bias.metrics import DELTA_NAMES, DELTAS
from toolbench.core.text import count
from toolbench.mitigation.figures import BEFORE
from toolbench.mitigation.result import GreedyChoice, NearMisses, TrainedAdapter
from toolbench.report.document import Section, Table
from toolbench.report.numbers import starred, with_interval


def adapter_sections(label: str, adapter: TrainedAdapter) -> Iterator[Section]:
    if adapter["near_misses"]:
        yield _near_miss_section(label, adapter["near_misses"])
    if adapter["greedy"]:
        yield _greedy_section(label, adapter["greedy"])


def adapter_notes(adapter: TrainedAdapter) -> Iterator[str]:
    lessons = f"{count(adapter['lists'], 'list')} from {count(len(adapter['clusters']), 'cluster')}"
    yield (
        f"The adapter was trained at temperature {adapter['temperature']:g}, on {lessons} that share no id, provider, "
        "tool name or query with this audit."
    )
    if adapter["left_out"]:
        yield f"These were left out of the training, because they do: {', '.join(adapter['left_out'])}."


def adapter_deployment(adapter: TrainedAdapter) -> tuple[str, str]:
    how = "load its folder wherever a peft adapter loads, as in"
    return how, f"from peft import PeftModel\n\nmodel = PeftModel.from_pretrained(model, {adapter['folder']!r})"


def _near_miss_section(label: str, found: NearMisses) -> Section:
    text = (
        f"On {count(found['rows'], 'row')} of the confusion benchmark, the share in which the right tool is the "
        "likeliest among its near-synonyms. A model that has learnt to pick at random does worse here."
    )
    rows = [
        [BEFORE, with_interval(found["before"]), ""],
        [label, with_interval(found["after"]), starred(found["change"])],
    ]
    return Section("Near misses", [text], [Table(["Method", "Accuracy", "Change"], rows)], in_terminal=True)


def _greedy_section(label: str, found: GreedyChoice) -> Section:
    text = "Here the likeliest name takes every call, however small its lead. So even chances need not give even picks."
    audits = {BEFORE: found["before"], label: found["after"]}
    rows = [[name, *(with_interval(audit[delta]) for delta in DELTAS)] for name, audit in audits.items()]
    if change := found["change"]:
        rows.append(["Change", *(starred(change[delta]) for delta in DELTAS)])
    return Section("At temperature 0", [text], [Table(["Method", *DELTA_NAMES.values()], rows)], in_terminal=True)
