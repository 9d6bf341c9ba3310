import re

from hypothesis import example, given
from hypothesis import strategies as st

from toolbench.core.names import wire_names

LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@given(st.lists(st.text("ab._ 1潮", max_size=4) | st.text(max_size=80), max_size=8))
@example(["tide.lookup", "tide_lookup"])
@example(["x" * 71 + "a", "x" * 71 + "b", "a" + "x" * 71])
@example(["潮汐", "прилив", "Tide Table"])
@example(["lookup", "lookup"])
def test_names_are_legal_distinct_independent_of_order_and_kept_if_possible(names):
    named = [(f"id{number}", name) for number, name in enumerate(names)]
    sent = wire_names(named)
    assert len(set(sent.values())) == len(names)
    assert all(LEGAL.fullmatch(name) for name in sent.values())
    assert sent == wire_names(reversed(named))
    assert all((sent[key] == name) == bool(LEGAL.fullmatch(name) and names.count(name) == 1) for key, name in named)
