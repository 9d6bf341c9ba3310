"""A prompt that is tokenised piece by piece has the very tokens that transformers gives it whole."""

import random

import pytest
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from tests.helpers import SMALL_MODEL
from toolbench.bias import Design
from toolbench.models.exact.template import Template
from toolbench.models.local.pieces import PieceEncoder
from toolbench.models.local.tokenizer import LocalTokenizer


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(SMALL_MODEL)


def test_the_bundled_prompts_are_unchanged_and_each_tool_list_is_tokenised_once(tokenizer, monkeypatch):
    template = Template(LocalTokenizer(tokenizer), "native", chat=True)
    cases = [case for cases in Design().rounds(4) for case in cases]
    expected = [tuple(tokenizer.encode(template.text(case), add_special_tokens=False)) for case in cases]

    texts = []
    encode = tokenizer.encode
    monkeypatch.setattr(tokenizer, "encode", lambda text, **how: texts.append(text) or encode(text, **how))

    assert [template.encode(case) for case in cases] == expected
    lists = {tuple(case.offered) for case in cases}
    assert sum('"parameters"' in text for text in texts) == len(lists) < len(cases)


@pytest.mark.parametrize("text", ["plain", " é \n", "<|im_end|>", "a\ue000b\ue001", "a\U000f0000\U0010fffdb", "<|im_"])
def test_any_text_of_a_user_is_tokenised_as_transformers_would(tokenizer, text):
    turns = [{"role": "system", "content": text}, {"role": "user", "content": text}]
    expected = tokenizer.apply_chat_template(turns, add_generation_prompt=True, sanitize_control_tokens=True)
    _, tokens = LocalTokenizer(tokenizer).prompt(turns, None)
    assert list(tokens) == expected["input_ids"]


@pytest.mark.parametrize(
    "splitter",
    [
        pre_tokenizers.Metaspace(prepend_scheme="first", split=False),
        pre_tokenizers.Metaspace(prepend_scheme="always"),
        pre_tokenizers.ByteLevel(add_prefix_space=True),
    ],
    ids=["Llama 2", "T5", "GPT-2"],
)
def test_added_tokens_that_strip_spaces_or_overlap_change_nothing(splitter):
    added = [
        AddedToken("<a>", normalized=False, special=True),
        AddedToken("<a>b", normalized=False),
        AddedToken("b<a", normalized=False, lstrip=True),
        AddedToken("<left>", normalized=False, lstrip=True),
        AddedToken("<right>", normalized=False, rstrip=True),
        AddedToken("word", normalized=False, single_word=True),
        AddedToken("loose", normalized=True),
        AddedToken("\n\n", normalized=False),
    ]
    parts = [*(token.content for token in added), " ", "  ", "\n", "b", "tide", "s", ">"]
    rng = random.Random(0)
    texts = ["".join(rng.choices(parts, k=8)) for _ in range(1000)]

    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = splitter
    backend.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=80, show_progress=False))
    backend.add_tokens(added)
    whole = PreTrainedTokenizerFast(tokenizer_object=backend)

    pieces = PieceEncoder(whole)
    for text in texts:
        assert list(pieces.encode(text)) == whole.encode(text, add_special_tokens=False), text
