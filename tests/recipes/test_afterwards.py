"""What people do after a first run: train longer, change the model, ask it questions."""

import json
import shlex
from pathlib import Path

import pytest
import torch
from support import SMALL_FLAGS, VOCABULARY, documents, saved, small_run, write_jsonl
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    BertConfig,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    pipeline,
)
from transformers.models.gpt2 import modeling_gpt2

from lmlab.recipes.causal.edits import edit_of_gpt2
from lmlab.recipes.compare import compare
from lmlab.recipes.export import export
from lmlab.recipes.generate import generate
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.pretrain import pretrain
from lmlab.recipes.runs.folder import stored_settings
from lmlab.recipes.score import score

LLAMA = {"hidden_size": 32, "intermediate_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2}


def names():
    return saved("names.txt", "\n".join(a[:3] + b[:3] for a in VOCABULARY[:70] for b in VOCABULARY[70:130]))


def notes():
    for number, text in enumerate(documents(120, 120)):
        saved(f"notes/{number}.md", text)
    return "notes"


@pytest.mark.parametrize("make", [names, notes])
def test_going_on_is_as_good_as_one_longer_run(make, lmlab):
    corpus, brief = make(), {"train.checks": 0}
    first, whole = (
        small_run(corpus, tokenizer="bpe:400", push=False, set=brief | {"train.steps": n}) for n in (150, 300)
    )
    longer = lmlab.json("pretrain", "--init-from", first.folder, "--steps", 150, "--no-push")
    assert longer["corpus"]["fingerprint"] == first.corpus.fingerprint
    assert longer["test"]["nll"] < min(first.test.nll, 1.01 * whole.test.nll)


def test_the_advice_to_go_on_is_a_command_that_works(lmlab, corpus_file):
    flags = ["pretrain", corpus_file, *SMALL_FLAGS, "--out", "my run", "--no-push"]
    advice = lmlab(*flags).partition("Go on:")[2].splitlines()[0]
    assert lmlab.json(*shlex.split(advice)[1:])["steps"] == 12
    advice = lmlab.error(*flags, "--set", "train.steps=24").partition("longer: ")[2]
    assert lmlab.json(*shlex.split(advice)[1:], "--steps", 3)["corpus"]["name"] == "prose"


def test_texts_from_python_are_gone_on_with_and_unknown_ones_are_asked_for():
    first = small_run(documents(90), push=False)
    assert pretrain(init_from=first, steps=2, push=False).corpus.fingerprint == first.corpus.fingerprint
    Path(first, "model/result.json").unlink()
    with pytest.raises(ValueError, match="Name the text to train on with --corpus"):
        pretrain(init_from=first, steps=2)


def test_a_model_on_the_hub_goes_on_with_its_own_rates(corpus_file):
    first, _ = (small_run(corpus_file, set={"train.lr": rate}) for rate in (0.02, 0.001))
    train = stored_settings(Path(pretrain(init_from=first.hub_id, steps=2, push=False), "config.yaml")).train
    assert (train.lr, train.steps_before) == (0.02, 12)


def stock_nll(network, tokenizer, text):
    ids = torch.tensor([tokenizer(text + tokenizer.eos_token).input_ids])
    return network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)


def test_an_edit_to_attention_takes_effect(corpus_file, monkeypatch):
    def run():
        return small_run(corpus_file, tokenizer="char", push=False, set={"train.steps": 40})

    plain = run()
    with monkeypatch.context() as patch:
        patch.setattr(modeling_gpt2.GPT2Attention, "forward", lambda self, x, *_, **__: (torch.zeros_like(x), None))
        edited = run()
        network = AutoModelForCausalLM.from_pretrained(Path(plain, "model"))
        expected = stock_nll(network, AutoTokenizer.from_pretrained(Path(plain, "model")), "Zq xj")
        assert score(plain, corpus=["Zq xj"], split="all")[0].nll == pytest.approx(expected, rel=1e-5)
        [row] = compare(corpus_file, tokenizers="char", budgets=1, config="tiny", steps=2, push=False).rows
        assert row.steps == 2
    assert edited.folder != plain.folder == run().folder
    assert {"edited", "own-forward"} <= {note.code for note in edited.notes}
    for result, is_trained in ((plain, True), (edited, False)):
        attention = AutoModelForCausalLM.from_pretrained(Path(result, "model")).transformer.h[0].attn
        assert attention.c_proj.weight.any() == is_trained
    with pytest.raises(ValueError, match="edited code"):
        export(edited, gguf="m.gguf")


@pytest.mark.parametrize(
    ("owner", "name", "edit"),
    [
        (modeling_gpt2.GPT2MLP, "forward", lambda real: lambda self, x: real(self, x.detach())),
        (modeling_gpt2.GPT2MLP, "forward", lambda real: lambda self, x: real(self, x) * (1 + self.training)),
        (modeling_gpt2, "eager_attention_forward", lambda real: lambda m, q, *a, **k: real(m, 2 * q, *a, **k)),
        (torch.nn.LayerNorm, "forward", lambda real: lambda self, x: 2 * real(self, x)),
    ],
    ids=["gradient", "training", "function", "shared part"],
)
def test_quiet_edits_are_noticed(owner, name, edit, monkeypatch):
    assert edit_of_gpt2() is None
    monkeypatch.setattr(owner, name, edit(getattr(owner, name)))
    assert edit_of_gpt2() == edit_of_gpt2() is not None


def test_a_small_llama_from_a_file_a_config_and_a_run(lmlab):
    saved("llama.json", json.dumps({"model_type": "llama", **LLAMA}))
    flags = [names(), "--tokenizer", "char", "--steps", 60, "--device", "cpu"]
    result = lmlab.json("pretrain", *flags, "--model", "llama.json", "--out", "run")
    network = AutoModelForCausalLM.from_pretrained("run/model")
    assert (type(network).__name__, result["architecture"]) == ("LlamaForCausalLM", "Llama")
    assert result["embedding_parameters"] + result["other_parameters"] == network.num_parameters()
    assert result["test"]["perplexity"] < 20
    assert score("run")[0].nll == pytest.approx(result["test"]["nll"], rel=1e-5)
    assert "llama.json" not in Path("run/model/config.yaml").read_text()
    assert pipeline("text-generation", "run/model")("a")[0]["generated_text"].startswith("a")
    same = pretrain("names.txt", tokenizer="char", steps=60, device="cpu", model=LlamaConfig(**LLAMA), push=False)
    assert not same.is_edited
    assert same.test.nll == pytest.approx(result["test"]["nll"], rel=1e-6)
    assert pretrain(init_from="run", steps=60, push=False).test.nll < result["test"]["nll"]
    assert "Only a plain GPT-2" in lmlab.error("export", "run", "--gguf", "m.gguf")


def test_a_stopped_llama_resumes_to_the_same_score(corpus_file, signal_in_step_15, monkeypatch):
    def run(out):
        return small_run(corpus_file, model=LlamaConfig(**LLAMA), out=out, push=False, set={"train.steps": 20})

    whole = run("whole")
    signal_in_step_15(2)
    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    assert run("stopped").test.nll == pytest.approx(whole.test.nll, rel=1e-6)


def test_an_instance_is_trained_and_scored_with_its_own_parts(corpus_file):
    network = GPT2LMHeadModel(GPT2Config(vocab_size=9, n_positions=16, n_embd=32, n_layer=1, n_head=2))
    network.transformer.h[0].mlp.act = torch.nn.Hardtanh(0.5, 0.6)
    before = network.transformer.wpe.weight.clone()
    run = small_run(corpus_file, model=network, tokenizer="char", push=False, set={"train.steps": 40})
    assert run.test.bits_per_byte == pytest.approx(run.checks[-1].validation_bits_per_byte, rel=0.03)
    assert run.is_edited  # its config does not tell of that part
    assert torch.equal(before, network.transformer.wpe.weight)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LlamaConfig(hidden_size=32768), "too many for this machine"),
        (BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2), "sees the tokens"),
        ("typo.json", "Did you mean num_hidden_layers"),
        ("missing.json", "takes a config.json"),
        (7, "neither a config nor a model"),
    ],
)
def test_a_model_that_cannot_be_trained_is_refused(corpus_file, model, message):
    saved("typo.json", json.dumps({"model_type": "llama", "hidden_size": 64, "num_hiden_layers": 2}))
    with pytest.raises(ValueError, match=message):
        small_run(corpus_file, model=model)


def chat(*contents):
    return [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(contents)]


@pytest.mark.parametrize("route", ["conversations", "pairs", "continuations"])
def test_a_model_answers_in_turns(route, lmlab):
    answer = " yes" if route == "continuations" else "yes"
    if route == "continuations":
        rows = [{"prompt": f"{word}?", "continuation": answer} for word in VOCABULARY[:150]]
    else:
        rows = [
            {"messages": chat(f"{a}?", answer, f"{b}?", answer)}
            for a, b in zip(VOCABULARY[:150], VOCABULARY[150:], strict=False)
        ]
    file = write_jsonl(Path("qa.jsonl"), rows)
    if route == "pairs":
        base = small_run(documents(), tokenizer="bpe:400", push=False, set={"model.context_tokens": 32})
        run = pretrain(init_from=base, pairs=file, steps=150, push=False)
        assert "long-answers" in {note.code for note in run.notes}
    else:
        run = pretrain(
            file if route == "conversations" else read_corpus(file), tokenizer="bpe:300", steps=60, push=False
        )
        assert score(run)[0].nll == pytest.approx(run.test.nll, rel=1e-4)
    assert run.test.bytes % len(answer) == 0
    assert run.checks[-1].loss < 0.3  # far below the cost of the questions
    [ours] = generate(run, "b?", greedy=True)
    assert (ours.text, ours.stop) == (answer, "end marker")
    [stock] = pipeline("text-generation", str(Path(run, "model")))(chat("b?"), do_sample=False, max_new_tokens=3)
    assert answer.startswith(stock["generated_text"][-1]["content"]) and stock["generated_text"][-1]["content"]
    tokenizer = AutoTokenizer.from_pretrained(Path(run, "model"))
    asked = tokenizer.apply_chat_template(chat("b?"), add_generation_prompt=True)["input_ids"]
    assert asked == tokenizer(ours.prompt).input_ids
    assert lmlab.json("generate", run.folder, "b?", "--raw")[0]["prompt"] == "b?"


def test_every_client_samples_alike(trained):
    def piped(**options):
        torch.manual_seed(0)
        return pipeline("text-generation", str(trained / "model"))("A", num_return_sequences=20, **options)

    assert piped() == piped(temperature=0.8, top_k=50, top_p=1.0) != piped(temperature=0.7)
    default, named, wild = (
        generate(trained, seed=0, samples=5, **options)
        for options in ({}, {"temperature": 0.8, "top_k": 50}, {"top_k": 0})
    )
    assert default == named != wild
