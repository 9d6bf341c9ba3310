"""Both scorings, done the slow and obvious way: a whole forward pass for each step, and no cache."""

import torch
from transformers import LogitsProcessorList, TemperatureLogitsWarper, TopPLogitsWarper


def spellings(tokenizer, model, case):
    """The prompt and each call, tokenised as one text."""
    start = model.request(case)["prompt"]
    return {name: tokenizer.encode(start + name + model.template.frame.closing) for name in case.offered}


def allowed_next(spelt, written):
    return sorted({tokens[len(written)] for tokens in spelt.values() if tokens[: len(written)] == written != tokens})


def slow_choice(network, tokenizer, model, case, temperature):
    spelt, logits, probabilities = spellings(tokenizer, model, case), {}, {}
    for name, tokens in spelt.items():
        probability = 1.0
        for length, token in enumerate(tokens):
            written = tuple(tokens[:length])
            if len(allowed := allowed_next(spelt, list(written))) > 1:
                if written not in logits:
                    with torch.inference_mode():
                        output = network(torch.tensor([written]), use_cache=False, logits_to_keep=1)
                    logits[written] = output.logits[0, -1].double()
                probability *= torch.softmax(logits[written][allowed] / temperature, 0)[allowed.index(token)].item()
        probabilities[case.offered[name].id] = probability
    return probabilities


def slow_whole_names(network, tokenizer, model, case, temperature, top_p=1.0):
    """One plain pass for each name. Characters decide which tokens count, and transformers warps the logits."""
    start = model.request(case)["prompt"]
    warpers = LogitsProcessorList([TemperatureLogitsWarper(temperature), TopPLogitsWarper(top_p)])
    probabilities = {}
    for name, tool in case.offered.items():
        encoded = tokenizer(start + name + model.template.frame.closing, return_offsets_mapping=True)
        tokens = encoded["input_ids"]
        with torch.inference_mode():
            logits = network(torch.tensor([tokens]), use_cache=False).logits[0]

        probabilities[tool.id] = 1.0
        for place, (first, last) in enumerate(encoded["offset_mapping"]):
            if last > len(start) and first <= len(start) + len(name):
                chances = torch.softmax(warpers(None, logits[place - 1][None].double()), -1)[0]
                probabilities[tool.id] *= chances[tokens[place]].item()
    return probabilities
