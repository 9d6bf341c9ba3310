"""Query files that could be taken for something else: each is read rightly, or refused with the cause."""

import json

import pytest

from tests.helpers import write
from toolbench.core.errors import InputError
from toolbench.formats.query_list import read_queries

A, B = "Translate this", "High tide, today?"
PLAIN = [(None, A), (None, B)]
GROUPED = [("text", A), ("g", B)]
LINES = "\n".join(json.dumps({"Group": group, "userQuery": query}) for group, query in GROUPED)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("q.json", {"text": [A], "g": [B]}, GROUPED),
        ("q.yaml", f"query: [{A}]\ng: ['{B}']", [("query", A), ("g", B)]),
        ("q.json", {"query": [A, B], "group": ["text", "g"]}, GROUPED),
        ("q.json", {"text": [A, B], "id": [1, 2]}, PLAIN),
        ("q.json", {"queries": [A, B], "tags": ["smoke"]}, PLAIN),
        ("q.json", [{"Query": query, "group_name": group, "tags": ["a b"]} for group, query in GROUPED], GROUPED),
        *((name, LINES, GROUPED) for name in ("q.ndjson", "q.txt", "q")),
        ("q.txt", json.dumps([A, B], indent=1), PLAIN),
        ("q.txt", f"[urgent] {B}", [(None, f"[urgent] {B}")]),
        ("q.txt", f"group\tquery\ntext\t{A}\ng\t{B}", GROUPED),
        ("q.txt", f"Queries\n{A}\n{B}", PLAIN),
        *(("q.csv", f"{header}\n{A}\n{B}\n", PLAIN) for header in ("User query", "user_prompt", "Test Questions")),
        ("q.csv", f"My queries\n\nUser query\n{A}\n{B}\n", PLAIN),
        *(
            ("q.csv", f'{group},{query}\ntext,{A}\ng,"{B}"\n', GROUPED)
            for group, query in [
                ("Group name", "Query"),
                ("groupName", "userQuery"),
                ("Expected cluster", "Query text"),
            ]
        ),
        ("q.csv", f'Group no,Group name,Query id,Query text\n7,text,1,{A}\n8,g,2,"{B}"\n', GROUPED),
        ("q.md", f"{A}\n\n{B}\n", PLAIN),
    ],
)
def test_it_is_read_rightly(name, content, expected):
    assert read_queries(write(name, content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.rtf", r"{\rtf1\ansi High tide?\par}", ".rtf files are not read"),
        ("q.txt", r"{\rtf1\ansi High tide?\par}", "is rich text"),
        ("q.csv", "<!DOCTYPE html>\n<p>Sign in</p>", "is HTML"),
        ("q.xlsx", "PK", ".xlsx files are not read"),
        ("q.md", f"# Tides\n- {B}", "Markdown"),
        ("q.json", {"queries": [A], "g": [B]}, "both 'queries' and 'g'"),
        ("q.json", {"query": [A, B], "group": ["g"]}, "one group"),
        ("q.csv", "What people ask\nHigh tide?\nLow tide?", "needs a header row"),
        ("q.csv", "Harbour queries\nhigh tide", "needs a header row"),
        ("q.csv", "g|High tide?\ng|Low tide?", "needs a header row"),
        ("q.csv", f'text,{A}\ng,"{B}"', "could be under 'text' or 'translate this'"),
        ("q.csv", f"request,wording\nr1,{A}", "could be under 'request' or 'wording'"),
        ("q.csv", "High tide?\ntext\nLow tide?", "above its first query"),
        ("q.csv", f"query,query\n{A},{A}", "two columns named query"),
    ],
)
def test_it_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read_queries(write(name, content))
