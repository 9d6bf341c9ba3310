import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import write
from toolbench.core.files import read_data

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=8).map(lambda text: f"x{text}")
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3))


@given(VALUES, st.booleans())
def test_what_pyyaml_writes_reads_back_aliases_included(value, flow):
    assert read_data(write("a.yaml", yaml.safe_dump([value, value], default_flow_style=flow))) == [value, value]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "a: [no, on, NO, 2024-01-01, 12:30, 007, '1', 1e3]",
            {"a": ["no", "on", "NO", "2024-01-01", "12:30", "007", "1", 1e3]},
        ),
        ("200: ok\non: x", {"200": "ok", "on": "x"}),
        ("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}", {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}}),
        ("a: !!python/object/apply:os.getcwd []", {"a": []}),
    ],
)
def test_scalars_follow_yaml_1_2_and_tags_construct_nothing(text, value):
    assert read_data(write("a.yaml", text)) == value
