"""A saved model behaves in stock clients as it does in lmlab."""

import os

import pytest
import torch
from support import prose, small_run
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

PROMPTS = ["Ab", prose(1, 2), "a<|endoftext|>"]


@pytest.fixture(scope="module", params=["bpe:400", "char", "word:600"])
def folder(request, corpus_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("stock") / "run"
    small_run(corpus_file, tokenizer=request.param, out=out, push=False, set={"model.context_tokens": 32})
    torch.manual_seed(0)
    network = AutoModelForCausalLM.from_pretrained(out / "model")
    for weight in network.parameters():  # a short run's greedy text is one token over and over
        weight.data += torch.randn_like(weight) * 0.2
    mode = (out / "model/model.safetensors").stat().st_mode
    assert mode == (out / "model/config.json").stat().st_mode or os.name == "nt"
    network.save_pretrained(out / "model")
    return out / "model"


def test_the_tokenizer_follows_the_convention(folder):
    stock = AutoTokenizer.from_pretrained(folder)
    plain = stock("Ab", add_special_tokens=False)["input_ids"]
    assert stock("Ab" + stock.eos_token)["input_ids"] == [stock.bos_token_id, *plain, stock.eos_token_id]
    assert len(stock(prose(0), truncation=True)["input_ids"]) == 32
    stock.add_special_tokens({"additional_special_tokens": ["<|user|>"]})
    assert stock("<|user|>", add_special_tokens=False)["input_ids"] == [len(stock) - 1]


def test_pipeline_a_batch_and_lmlab_give_the_same_greedy_text(folder, lmlab):
    stock, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    greedy = {"max_new_tokens": 8, "do_sample": False}
    batch = stock(PROMPTS, padding=True, return_tensors="pt")
    batched = network.generate(**batch, **greedy)[:, batch["input_ids"].shape[1] :]
    piped = pipeline("text-generation", str(folder))(PROMPTS, return_tensors=True, **greedy)
    for prompt, ids, [found] in zip(PROMPTS, batched.tolist(), piped, strict=True):
        [ours] = lmlab.json("generate", folder, prompt, "--greedy", "--max-tokens", 8, "--trace")
        expected = [step["id"] for step in ours["trace"]]
        assert ids[: len(expected)] == found["generated_token_ids"][-len(expected) :] == expected
