import pytest
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from tests.helpers import SMALL_MODEL
from toolbench.models import ModelOptions
from toolbench.models.local.weights import Weights


def random_model(folder, seed=0, padding=0, width=16):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    torch.manual_seed(seed)
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer) + padding, initializer_range=0.3, **sizes)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def weights(tiny):
    return Weights(tiny, ModelOptions(device="cpu"))
