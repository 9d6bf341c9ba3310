"""Other people's text in a Markdown report, as a CommonMark parser with GitHub's tables reads it."""

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from toolbench.core.text import printable
from toolbench.report.document import Document, Finding, Section, Table
from toolbench.report.markdown import render_markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>&|~$#-+=!.:1aδ \n\t", "<b>", "&lt;", "http://x.invalid", "www.", "```", "1. ", "---"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)


def parsed(text):
    section = Section(text, [text], [Table([text, "b"], [[text, text]])], in_terminal=True)
    document = Document(text, text, [Finding("Gate", text, text, "")], [], [], [section])
    return PARSER.parse(render_markdown(document))


@given(TEXTS)
def test_text_stays_text(text):
    tokens = parsed(text)
    shown = printable(text).strip()

    assert [token.type for token in tokens] == [token.type for token in parsed("plain")]
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in inlines for part in parts} == {"text"}
    assert {"".join(part.content for part in parts) for parts in inlines} == {shown, f"Gate: {shown}", "b"}
