"""Other people's tokenizers, made here from stock parts as theirs are."""

import json
import math
from pathlib import Path

import pytest
import tokenizers
import torch
from support import SMALL_FLAGS, VOCABULARY, documents, random_network, saved, small_run
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.examples import pair
from lmlab.recipes.count import count
from lmlab.recipes.load import load_model
from lmlab.recipes.ngram.uniform import UniformModel
from lmlab.recipes.sampling.probes import Probe, run_probe
from lmlab.recipes.score import score
from lmlab.recipes.scoring.score import encode_examples, score_examples
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import load_tokenizer


def save(backend, folder, **markers):
    PreTrainedTokenizerFast(tokenizer_object=backend, **markers).save_pretrained(folder)
    return folder


def like_llama(folder="llama"):
    backend = tokenizers.Tokenizer(models.BPE())
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1, 0)])
    words = [word for text in documents() for word in text.split()]
    trainer = trainers.BpeTrainer(vocab_size=300, special_tokens=["<s>", "</s>"], initial_alphabet=["\n"])
    backend.train_from_iterator(words, trainer)
    network = random_network(300)
    network.config.bos_token_id, network.config.eos_token_id = 0, 1
    network.save_pretrained(folder)
    return save(backend, folder, bos_token="<s>", eos_token="</s>")


def test_a_continuation_has_the_ids_of_running_text():
    model, stock = load_model(like_llama()), AutoTokenizer.from_pretrained("llama")
    prompt, text = VOCABULARY[1], f" {VOCABULARY[0]}"
    ids = torch.tensor([0, *stock(prompt + text)["input_ids"]])
    assert len(ids) == 3
    expected = -model.network(ids[None]).logits[0, 1].log_softmax(-1)[ids[2]].item()
    found = score_examples(model, [pair("", prompt, text)], None).pooled()
    assert (found["tokens"], found["bytes"]) == (1, len(text))
    assert found["bits_per_byte"] == pytest.approx(expected / math.log(2) / len(text), rel=1e-5)
    [[chance]] = (
        r["probabilities"]
        for r in run_probe(model, Probe(name="", contexts=[prompt], continuations=[text[1:]]))["rows"]
    )
    assert 0.1 < chance / math.exp(-expected) < 1  # times the chance that the word ends there


def test_a_token_that_spans_the_boundary_pays_only_for_the_continuation():
    pieces = ["a", "b", " ", "a ", "a b", "ab"]
    merges = [("a", " "), ("a ", "b"), ("a", "b")]
    backend = tokenizers.Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, merges))
    backend.decoder = decoders.Fuse()
    tokenizer, example = Tokenizer(backend, None), pair("", "ba", " bb")
    [window] = encode_examples(tokenizer, 6, [example])
    assert (window.ids.tolist(), window.scored) == ([6, 1, 4, 1], 2)
    found = score_examples(UniformModel(tokenizer), [example], None).pooled()
    # One of the four tokens that begin with "a", and then one of all seven.
    assert found["bits_per_byte"] == pytest.approx(math.log2(4 * 7) / 3)


def test_a_tokenizer_that_drops_text_is_no_reference_and_gets_no_bits_per_byte(lmlab, corpus_file, trained):
    backend = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    backend.train_from_iterator(
        documents(), trainers.WordPieceTrainer(vocab_size=300, special_tokens=["[UNK]", "[SEP]"])
    )
    bert = save(backend, "./bert")
    assert "drops text" in lmlab.error("score", trained, "--reference", bert)
    assert "drops text" in lmlab.error("ngram", corpus_file, "--reference", bert)
    status, _, err = lmlab.run("pretrain", corpus_file, "--tokenizer", bert, *SMALL_FLAGS)
    assert status == 0
    assert "bits per byte" not in err


def test_text_that_spells_a_token_of_the_model_itself_stays_text():
    pieces = [("<unk>", 0), ("</s>", 0), *((character, -3) for character in "▁a</s>")]
    backend = tokenizers.Tokenizer(models.Unigram(pieces, 0))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    tokenizer = load_tokenizer(save(backend, "./t5", eos_token="</s>", unk_token="<unk>"))
    assert tokenizer.encode("a</s>").tolist() == [2, 3, 4, 5, 6, 7]


def test_a_chat_models_documents_have_the_markers_that_it_was_pretrained_with(trained):
    backend = load_tokenizer(trained / "model").backend
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    scores = []
    for name, start, end in (("base", 399, 399), ("chat", 400, 401)):
        network = random_network(402)
        network.config.bos_token_id, network.config.eos_token_id = start, end
        network.save_pretrained(name)
        save(backend, name, bos_token=backend.id_to_token(start), eos_token=backend.id_to_token(end))
        scores.append(score(name, corpus=documents(3))[0]["nll"])
    assert scores[0] == scores[1]
    assert load_model("chat").tokenizer.stop_ids == {399, 401}


def test_a_continued_model_is_scored_after_the_marker_that_it_was_trained_after(corpus_file):
    small_run(corpus_file, init_from=like_llama(), out="run", push=False)
    assert load_model("run").start_id == AutoTokenizer.from_pretrained("run/model")("")["input_ids"][0] == 1


def test_a_tiktoken_file_is_not_given_a_pattern_by_guess(corpus_file):
    saved("ranks/tokenizer.model", "IQ== 0\nIg== 1\nIw== 2\n")
    Path("ranks/tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    with pytest.raises(ValueError, match="tiktoken file, which does not say how"):
        count(corpus_file, tokenizer="./ranks")


def test_a_kind_can_be_the_reference(trained):
    assert score(trained, reference="bpe:400") == score(trained)
    assert score(trained, reference="byte")[0]["reference_tokens"] > score(trained)[0]["bytes"]
    with pytest.raises(UserError, match="drops text"):
        score(trained, reference="lower-word")
