import math
from pathlib import Path

import evaluate
import pytest
import torch
from support import documents, prose, write_jsonl
from tokenizers import normalizers
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    BertConfig,
    BertForMaskedLM,
    GPTNeoXConfig,
    GPTNeoXForCausalLM,
    LlamaConfig,
    LlamaForCausalLM,
)

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.documents import Document
from lmlab.recipes.corpus.examples import pair, whole
from lmlab.recipes.corpus.words import WordIndex
from lmlab.recipes.count import count
from lmlab.recipes.gpt2 import loss
from lmlab.recipes.load import load_model, training_corpus
from lmlab.recipes.ngram.uniform import UniformModel
from lmlab.recipes.score import score
from lmlab.recipes.scoring import metric
from lmlab.recipes.scoring.score import score_examples
from lmlab.recipes.scoring.surprise import bits_by_kind, unit_bits, units
from lmlab.tokenizer.load import load_tokenizer
from lmlab.tokenizer.spec import parse_spec
from lmlab.tokenizer.train import train_tokenizer

TEXTS = ["a", prose(500, 5), prose(501, 45) + " Việt"]
CONTEXT = 16


def examples(texts=TEXTS):
    return whole(Document("", text) for text in texts)


@torch.no_grad()
def naive_nll(network, ids, first_target, stride):
    """One stock forward pass for each token, over just the context that its window gives it."""
    total = 0.0
    first_stop = max(CONTEXT + 1, first_target + stride)
    for place in range(first_target, len(ids)):
        stop = min(first_stop + max(place - first_stop + stride, 0) // stride * stride, len(ids))
        context = ids[max(stop - CONTEXT - 1, 0) : place]
        total -= network(torch.tensor([context])).logits[0, -1].double().log_softmax(-1)[ids[place]].item()
    return total


@pytest.fixture(params=["gpt2", "llama"])
def folder(request, trained):
    if request.param == "gpt2":
        return trained / "model"
    tokenizer = load_tokenizer(trained / "model")
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=400, max_position_embeddings=CONTEXT, bos_token_id=399, initializer_range=0.5, **shape
    )
    LlamaForCausalLM(config).save_pretrained("llama")
    tokenizer.save(Path("llama"))
    return Path("llama")


@pytest.mark.parametrize("stride", [None, 1, 5, CONTEXT])
def test_documents_equal_a_naive_computation(folder, stride):
    network, stock = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    sequences = [stock(text + stock.eos_token)["input_ids"] for text in TEXTS]
    assert len(sequences[-1]) > 4 * CONTEXT
    found = score_examples(load_model(folder), examples(), None, stride).columns
    assert found["tokens"] == [len(ids) - 1 for ids in sequences]
    assert found["nll"] == pytest.approx([naive_nll(network, ids, 1, stride or 8) for ids in sequences], rel=1e-5)


@pytest.mark.parametrize("prompt", ["", "Ab cd", prose(7, 30)])
def test_only_the_continuation_is_scored(folder, prompt):
    network, stock = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    opening, rest = stock(prompt)["input_ids"], stock(" " + TEXTS[2])["input_ids"][1:]
    found = score_examples(load_model(folder), [pair("", prompt + " ", TEXTS[2])], None).pooled()
    assert (found["tokens"], found["bytes"]) == (len(rest), len(TEXTS[2].encode()) + 1)
    assert found["nll"] == pytest.approx(naive_nll(network, opening + rest, len(opening), 8), rel=1e-5)


def test_a_uniform_model_costs_log_v_a_token(trained):
    model, reference = UniformModel(train_tokenizer(parse_spec("byte"), [])), load_tokenizer(trained / "model")
    found = score_examples(model, examples(["Việt", "ab"]), reference).pooled()
    nll, reference_tokens = 10 * math.log(257), len(reference.encode("Việt")) + len(reference.encode("ab")) + 2
    assert (found["tokens"], found["bytes"], found["characters"]) == (10, 8, 6)
    assert (found["nll"], found["perplexity"]) == pytest.approx((nll, 257))
    assert found["reference_perplexity"] == pytest.approx(math.exp(nll / reference_tokens))
    assert (found["bits_per_byte"], found["bits_per_character"]) == pytest.approx(
        (nll / math.log(2) / 8, nll / math.log(2) / 6)
    )


def test_a_gpt2_with_no_preferences_costs_log_v_too(trained):
    model = load_model(trained)
    model.network.lm_head.weight.data.zero_()
    assert score_examples(model, examples(), None).pooled()["perplexity"] == pytest.approx(400, rel=1e-5)


def test_under_the_reference_tokenizer_reference_perplexity_is_perplexity(trained):
    [found] = score(trained)
    assert found["reference_perplexity"] == found["perplexity"]


def test_a_lossy_tokenizer_gets_no_cross_tokenizer_figure(corpus_file, trained):
    _, found = score(trained, count(corpus_file, tokenizer="lower-word")["folder"])
    assert found["perplexity"] > 1
    assert {found[key] for key in ("reference_perplexity", "bits_per_byte", "bits_per_character")} == {None}
    assert "does not give the text back" in found["reason"]


def test_so_does_someone_elses_tokenizer_where_it_drops_text(trained):
    tokenizer = load_tokenizer(trained / "model")
    tokenizer.backend.normalizer = normalizers.Lowercase()
    assert score_examples(UniformModel(tokenizer), examples(["ab"]), None).pooled()["bits_per_byte"]
    assert score_examples(UniformModel(tokenizer), examples(["ab", "Ab"]), None).pooled()["bits_per_byte"] is None


def test_the_metric_loads_offline_and_pools_before_the_exponent():
    counts = {
        "tokens": [1, 3],
        "reference_tokens": [1, 1],
        "bytes": [2, 2],
        "characters": [1, 1],
        "lossless": [True] * 2,
    }
    found = evaluate.load(metric.__file__).compute(nll=[5.0, 3.000000001], **counts)
    assert found["nll"] == 8.000000001
    assert (found["perplexity"], found["reference_perplexity"]) == pytest.approx((math.e**2, math.e**4))


def test_which_text_is_scored(trained, corpus_file, lmlab):
    Path("renamed.jsonl").write_bytes(corpus_file.read_bytes().replace(b"\n", b"\r\n"))
    [own], [copy] = score(trained), score(trained, corpus="renamed.jsonl")
    assert own["nll"] == copy["nll"]
    assert copy["scored"].startswith("the test split")
    assert score(trained, corpus=TEXTS)[0]["scored"] == "all of texts (3 documents)"
    assert score(trained, corpus={"train": TEXTS, "test": ["x y"]})[0]["bytes"] == 3
    assert "which is training text" in lmlab("score", trained, "--split", "train")


def test_pairs_are_checked_against_the_training_text(trained):
    seen = next(training_corpus(trained).texts("train"))
    rows = [{"prompt": text[:50], "continuation": text[50:]} for text in (prose(900), seen)]
    [found] = score(trained, pairs=write_jsonl(Path("p.jsonl"), rows))
    assert found["overlap"]["worst"] == [{"id": "p.jsonl:2", "share": 1.0}]


def test_another_corpus_is_checked_too_even_when_the_training_files_are_gone(corpus_file):
    Path("gone.jsonl").write_bytes(corpus_file.read_bytes())
    run = count("gone.jsonl", order=2)["folder"]
    Path("gone.jsonl").unlink()
    assert score(run, corpus=documents(50))[0]["overlap"]["mostly_copied"] > 35


def test_a_causal_model_loads_whatever_its_config_says_and_an_encoder_does_not(trained):
    shape = {
        "vocab_size": 400,
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    GPTNeoXForCausalLM(GPTNeoXConfig(**shape)).save_pretrained("neox")
    BertForMaskedLM(BertConfig(initializer_range=0.5, **shape)).save_pretrained("bert")
    for name in ("neox", "bert"):
        load_tokenizer(trained / "model").save(Path(name))
    assert score("neox", corpus=TEXTS)[0]["nll"] > 0
    with pytest.raises(UserError, match="not trained as a causal"):
        load_model("bert")


def test_where_the_bits_go_worked_by_hand():
    text, model = "the cat, 42  Việt\n", UniformModel(train_tokenizer(parse_spec("byte"), []))
    assert units(text) == ["the", " cat", ",", " 42", " ", " Việt", "\n"]
    kinds = bits_by_kind([text], unit_bits(model, [text]), WordIndex([Document("", "The " * 20 + "cat")]))
    in_bytes = [round(bits * 20 / math.log2(257), 6) for bits in kinds.values()]
    assert in_bytes == [3, 4, 7, 3, 1, 2]  # frequent, rare, unseen, numbers, punctuation, white space


def test_a_generator_of_texts_scores_as_a_list_does(trained):
    assert score(trained, corpus=iter(TEXTS)) == score(trained, corpus=TEXTS)


@pytest.mark.parametrize("chunk", [256, 600])
def test_chunks_of_the_vocabulary_give_the_plain_log_softmax(chunk, monkeypatch):
    monkeypatch.setattr(loss, "chunk_length", lambda _: chunk)
    torch.manual_seed(0)
    hidden, embeddings, targets = torch.randn(600, 8), torch.randn(600, 8) * 3, torch.randperm(600)
    plain = (hidden.double() @ embeddings.double().T).log_softmax(-1)[range(600), targets]
    assert loss.target_log_probabilities(hidden, embeddings, targets).tolist() == pytest.approx(
        plain.tolist(), abs=1e-4
    )
