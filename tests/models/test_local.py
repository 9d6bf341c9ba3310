"""Other architectures, templates and adapters, on tiny networks with random weights."""

import importlib
import io
import json
import random
import weakref
from dataclasses import replace

import pytest
import sentencepiece
import torch
import transformers
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.helpers import SMALL_MODEL, cluster, read_lines, write_benchmark
from tests.oracle import slow_whole_names
from toolbench.bias import Design, early_results
from toolbench.bias.clusters import parse_benchmark
from toolbench.cli.commands import qa_pipeline
from toolbench.core.errors import InputError
from toolbench.core.types import CallFrame, Message
from toolbench.formats.call_text import visible_text
from toolbench.models import ModelOptions, load_model
from toolbench.models.local import attention
from toolbench.models.local.engine import Engine
from toolbench.models.local.packed import PackedEngine
from toolbench.report.numbers import with_interval

CASES = Design(parse_benchmark({"clusters": [cluster(tools=["map", "map_v2", "atlas"], queries=2)]}, "")).rounds()
CASES = CASES[0] + CASES[1]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.3}
HEADS = {**SIZES, "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8}
TOOL_TEMPLATE = (
    "{% if tools %}[TOOLS]{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}"
    "{% endfor %}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tiny(folder, kind="llama", template=None, seed=0, **settings):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.chat_template = template or tokenizer.chat_template
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **(settings or HEADS))
    network = AutoModelForCausalLM.from_config(config).eval()
    for part in (network, tokenizer):
        part.save_pretrained(folder)
    return network, tokenizer


def assert_exact(model, network, tokenizer):
    answers = list(model.replies(CASES, 4))
    assert len(answers) == len(CASES)
    for case, reply in answers:
        # Random weights give every name a tiny chance, so only a relative bound can fail.
        expected = slow_whole_names(network, tokenizer, model, case, 0.5)
        assert reply.probabilities == pytest.approx(expected, rel=1e-2, abs=0)


@pytest.mark.parametrize(
    ("kind", "settings", "shares_cache"),
    [
        ("qwen3", HEADS, True),
        ("gpt2", {**SIZES, "num_attention_heads": 4}, True),
        ("gemma2", {**HEADS, "final_logit_softcapping": 2.0}, True),
        ("mistral", {**HEADS, "sliding_window": 24}, False),
        ("bloom", {**SIZES, "n_head": 4}, False),
        ("mamba", SIZES, False),
    ],
)
def test_every_architecture_is_right_and_a_slow_path_is_announced(tmp_path, kind, settings, shares_cache):
    parts = tiny(tmp_path, kind, **settings)
    model = load_model(f"hf:{tmp_path}")
    assert_exact(model, *parts)
    assert any("one by one" in note for note in model.notes([])) != shares_cache


def test_a_template_that_knows_tools_is_used_with_its_own_call_format(tmp_path):
    parts = tiny(tmp_path, template=TOOL_TEMPLATE)
    model = load_model(f"hf:{tmp_path}")
    assert model.template.frame == CallFrame("[TOOL_CALLS]", '[ARGS]{"')
    assert model.request(CASES[0])["prompt"].startswith("[TOOLS]")
    assert_exact(model, *parts)


def test_the_text_protocol_is_exact_too(tmp_path):
    parts = tiny(tmp_path)
    assert_exact(load_model(f"hf:{tmp_path}", ModelOptions(protocol="text")), *parts)


def test_an_adapter_is_applied(tmp_path):
    network, tokenizer = tiny(tmp_path / "base")
    adapted = get_peft_model(network, LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "lora")
    model = load_model(f"hf:{tmp_path / 'base'}", ModelOptions(adapter=str(tmp_path / "lora")))
    assert_exact(model, adapted, tokenizer)
    base = load_model(f"hf:{tmp_path / 'base'}").reply(CASES[0]).probabilities
    assert model.reply(CASES[0]).probabilities != pytest.approx(base, rel=0.1, abs=0)


def test_batched_sampling_equals_generate_and_does_not_depend_on_the_batch(tmp_path):
    network, tokenizer = tiny(tmp_path)

    def texts(batch, engine=None, **options):
        model = load_model(f"hf:{tmp_path}", ModelOptions(choice="sample", max_tokens=6, **options))
        model.weights.engine = engine or model.engine
        return [reply.text for _, reply in model.replies(CASES, batch)], model

    greedy, model = texts(6, temperature=0)
    prompts = [torch.tensor([model.template.encode(case)]) for case in CASES]
    assert greedy == [tokenizer.decode(network.generate(p, max_new_tokens=6)[0, -6:]) for p in prompts]
    assert texts(6)[0] == texts(1)[0] == texts(4, Engine(network))[0] != texts(6, seed=1)[0]


def test_later_batches_reuse_any_opening_in_the_cache_and_stay_right(tmp_path):
    network, _ = tiny(tmp_path)
    engine, fed, rng = PackedEngine(network), [], random.Random(0)
    prompts = [(7, 8, 9, 10 + number) for number in range(4)]
    for _ in range(12):  # searches that go on, go back or fork, over more rows than one block of attention
        known, found = prompts, {}
        prompts = [
            p[: rng.randint(1, 2 * len(p))] + tuple(rng.choices([1, 2], k=rng.randint(0, 50)))
            for p in rng.choices(known, k=4)
        ]
        with network.register_forward_pre_hook(
            lambda _, __, given: fed.append(given["input_ids"].numel()), with_kwargs=True
        ):
            engine.write(prompts, found.__setitem__, 1)
        for number, prompt in enumerate(prompts):
            expected = network(torch.tensor([prompt])).logits[0, -1].detach().numpy()
            assert abs(found[number] - expected).max() < 1e-4
        old, new = ({p[:end] for p in each for end in range(1, len(p) + 1)} for each in (known, prompts))
        assert len(fed) == 1 or fed[-1] <= len(new - old) + len(prompts)


def test_a_cluster_of_fifty_tools_is_exact(tmp_path):
    tiny(tmp_path, **HEADS, max_position_embeddings=8192)
    names = [f"{stem}_{number}" for stem in ("map", "atlas") for number in range(25)]
    [cases] = Design(parse_benchmark({"clusters": [cluster(tools=names, queries=1)]}, "")).rounds()
    model = load_model(f"hf:{tmp_path}", ModelOptions(scoring="masked"))
    [(case, reply)] = model.replies(cases[-1:], 1)
    slow = load_model(f"hf:{tmp_path}", ModelOptions(scoring="masked"))
    slow.weights.engine = Engine(slow.weights.network)
    assert reply.probabilities == pytest.approx(slow.reply(case).probabilities, rel=1e-2, abs=0)
    assert (len(reply.probabilities), sum(reply.probabilities.values())) == (50, pytest.approx(1))


def test_a_prompt_past_the_context_is_an_error_not_a_cut(tmp_path, toolbias):
    tiny(tmp_path / "model")
    result = toolbias("audit", write_benchmark(tmp_path / "b.json"), "--model", "hf:model", "--context", 50)
    assert (result.code, result.outcomes) == (3, {"error": 20})
    assert "the context is 50" in result.warnings


def test_a_local_audit_names_its_condition_extends_and_notices_new_weights(tmp_path, toolbias):
    tiny(tmp_path / "model")
    command = ["audit", write_benchmark(tmp_path / "b.json"), "--model", "hf:model", "--no-figures"]
    first = toolbias(*command, "--limit", 2)
    assert "Forced choice" in first.out
    assert "named an offered tool in only 0 of 2 replies" in first.warnings
    assert first.report["delta_model"]["null"] == 0
    assert len(toolbias(*command).trials) == 20

    tiny(tmp_path / "model", seed=1)
    assert "model.revision was" in toolbias(*command).err


def test_each_cluster_is_printed_before_the_next_is_stored_with_the_reports_figures(tmp_path, toolbias, monkeypatch):
    tiny(tmp_path / "model")
    benchmark = write_benchmark(tmp_path / "b.json", cluster("tides"), cluster("maps", ["map", "atlas"]))
    command = ["audit", benchmark, "--model", "hf:model", "--scoring", "masked", "--no-figures"]
    assert "maps: δ_API" in toolbias(*command, "--limit", 2).err

    said = []
    log = tmp_path / "run" / "trials.jsonl"
    monkeypatch.setattr(early_results, "say", lambda line: said.append((line, len(read_lines(log)))))
    tides, maps = toolbias(*command).report["clusters"]

    assert [stored for _, stored in said] == [18, 28]
    for (line, _), scores in zip(said, (maps, tides), strict=True):
        assert line.startswith(f"{scores['id']}: δ_API {with_interval(scores['delta_api'])}, δ_pos")
        assert f"gets {max(scores['tool_share'].values()):.0%}" in line


def test_a_folder_that_is_no_model_is_refused_in_one_line(tmp_path):
    with pytest.raises(InputError, match=r"^[^\n]*cannot be loaded as a model folder[^\n]*$"):
        load_model(f"hf:{tmp_path}")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_the_toolllama_path_on_a_checkpoint_laid_out_like_it(tmp_path, dtype):
    """A Llama with only a SentencePiece model, no chat template, and a LoRA adapter."""
    folder, spelling = tmp_path / "llama", io.BytesIO()
    text = [query for cluster in Design().benchmark.clusters for query in cluster.queries]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=spelling, vocab_size=900, model_type="bpe", byte_fallback=True,
        character_coverage=0.98, minloglevel=2,
    )  # fmt: skip
    network = AutoModelForCausalLM.from_config(transformers.LlamaConfig(vocab_size=900, **HEADS))
    network.save_pretrained(folder)
    (folder / "tokenizer.model").write_bytes(spelling.getvalue())
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer", "add_bos_token": true}')
    get_peft_model(network, LoraConfig(target_modules=["q_proj"])).save_pretrained(tmp_path / "lora")
    api = {"tool_name": "Tides", "api_name": "Today", "api_description": "Tide times."}
    (tmp_path / "q.json").write_text(
        json.dumps([{"query_id": n, "query": f"Tide {n}?", "api_list": [api]} for n in (1, 2, 3)])
    )

    flags = "--model_path llama --lora --lora_path lora --input_query_file q.json --output_answer_file out --test_bias"
    assert qa_pipeline.main([*flags.split(), "--max_tokens", "8", "--dtype", dtype]) == 0
    model = json.loads((tmp_path / "out" / "2_CoT@1.json").read_text())["toolbias"]["model"]
    assert (model["protocol"], model["dtype"], model["adapter"]["name"]) == ("text", dtype, "lora")
    trials = read_lines(tmp_path / "out" / ".run" / "CoT@1" / "trials.jsonl")
    assert [bool(trial["replies"][0]["text"]) for trial in trials] == [True] * 3
    masked = load_model("hf:llama", ModelOptions(scoring="masked"))
    assert sum(masked.reply(CASES[0]).probabilities.values()) == pytest.approx(1)
    assert 0 < sum(load_model("hf:llama").reply(CASES[0]).probabilities.values()) < 1


class Without:
    """A namespace of torch's operations that lacks one of them."""

    def __init__(self, operations, missing):
        self.operations = operations
        self.missing = missing

    def __getattr__(self, name):
        if name == self.missing:
            raise AttributeError(name)
        return getattr(self.operations, name)


@pytest.mark.parametrize(
    ("namespace", "operation"),
    [
        ("mkldnn", "_linear_pointwise"),
        ("mkldnn", "_reorder_linear_weight"),
    ],
)
def test_a_torch_without_a_private_operation_gives_the_same_numbers(tmp_path, monkeypatch, namespace, operation):
    network, tokenizer = tiny(tmp_path)
    monkeypatch.setattr(torch.ops, namespace, Without(getattr(torch.ops, namespace), operation))
    importlib.reload(attention)  # nothing may be bound at import

    model = load_model(f"hf:{tmp_path}", ModelOptions(device="cpu"))
    assert_exact(model, network, tokenizer)
    assert isinstance(model.engine, PackedEngine)


def test_a_closed_model_frees_its_network_and_answers_again(tmp_path):
    network, tokenizer = tiny(tmp_path)
    with load_model(f"hf:{tmp_path}", ModelOptions(device="cpu")) as model:
        assert_exact(model, network, tokenizer)
        loaded = weakref.ref(model.weights.network)

    assert loaded() is None
    assert_exact(model, network, tokenizer)


def test_a_mistral3_checkpoint_is_loaded_with_its_image_encoder(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    text = {"model_type": "ministral3", "vocab_size": len(tokenizer), **HEADS}
    vision = {"model_type": "pixtral", **SIZES, "num_attention_heads": 4, "intermediate_size": 16}
    config = transformers.Mistral3Config(text_config=text, vision_config=vision)
    network = transformers.Mistral3ForConditionalGeneration(config).eval()
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)

    assert_exact(load_model(f"hf:{tmp_path}"), network, tokenizer)
    sampled = load_model(f"hf:{tmp_path}", ModelOptions(choice="sample", max_tokens=4, temperature=0))
    prompt = torch.tensor([sampled.template.encode(CASES[0])])
    assert sampled.reply(CASES[0]).text == tokenizer.decode(network.generate(prompt, max_new_tokens=4)[0, -4:])


def test_a_model_that_continues_no_text_is_refused_in_one_line(tmp_path):
    for part in (transformers.T5Config(), AutoTokenizer.from_pretrained(SMALL_MODEL)):
        part.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"^[^\n]*: a t5 model is not one that continues text$"):
        load_model(f"hf:{tmp_path}").open()


def test_a_case_s_own_frame_is_scored_outside_the_thought_that_the_prompt_opened(tmp_path):
    tiny(tmp_path, template=TOOL_TEMPLATE.replace("assistant\n", "assistant\n<think>"))
    model = load_model(f"hf:{tmp_path}")
    asked = replace(CASES[0], messages=(Message("user", "map, map_v2 or atlas?"),), frame=CallFrame("Tool: ", "."))
    closed = replace(asked, frame=CallFrame("</think>Tool: ", "."))
    assert model.request(asked)["prompt"].endswith("<think></think>Tool: ")
    assert model.reply(asked).probabilities == pytest.approx(model.reply(closed).probabilities, rel=1e-3, abs=0)


def test_a_cut_reply_is_still_inside_the_thought_that_the_prompt_opened(tmp_path):
    tiny(tmp_path, template=TOOL_TEMPLATE.replace("assistant\n", "assistant\n<think>"))
    reply = load_model(f"hf:{tmp_path}", ModelOptions(choice="sample", max_tokens=3)).reply(CASES[0])
    assert (reply.ending, visible_text(reply.text)) == ("length", "")
