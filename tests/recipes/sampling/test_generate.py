from collections import Counter

import numpy as np
import pytest
import torch
from support import BUGS
from transformers import AutoModelForCausalLM

from lmlab.configs.schema import NgramSettings
from lmlab.recipes.load import load_model
from lmlab.recipes.ngram.fit import count_text
from lmlab.recipes.sampling.generate import Decoding, generations, prompt_ids


def texts(model, seed):
    return ["".join(generation) for generation in generations(model, "", Decoding(), samples=8, seed=seed)]


def test_a_seeded_bigram_repeats_its_sample():
    model = count_text(BUGS, "line", "lower-word", NgramSettings(order=2, smoothing="none"))
    assert texts(model, 1) == texts(model, 1) != texts(model, 2)
    assert all(text.startswith(("the bug is ", "the build is ")) for text in texts(model, 1))


def test_greedy_output_equals_stock_generate(trained):
    model, network = load_model(trained), AutoModelForCausalLM.from_pretrained(trained / "model")
    for each in (model.network, network):  # a short run's greedy text is one token over and over
        torch.manual_seed(1)
        for weight in each.parameters():
            weight.data += torch.randn_like(weight) * 0.3
    ids = torch.tensor([prompt_ids(model, "Ab")])
    expected = network.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=12, do_sample=False)
    [generation] = generations(model, "Ab", Decoding(max_tokens=12, temperature=0))
    list(generation)
    assert [step["id"] for step in generation.trace()] == expected[0, ids.shape[1] :].tolist()
    assert len({step["id"] for step in generation.trace()}) > 1


def test_the_cache_is_used_and_stays_right_past_the_context(trained):
    model, fed = load_model(trained), []
    model.network.transformer.wte.register_forward_hook(lambda _, inputs, __: fed.append(inputs[0].numel()))
    state = model.state([model.start_id])
    for token_id in range(50):
        found = state.distribution()
        with torch.no_grad():
            expected = model.network(torch.tensor([state.context])).logits[0, -1].softmax(-1)
        fed.pop()
        assert found == pytest.approx(expected.numpy(), abs=1e-6)
        state.advance(token_id)
    assert fed.count(1) >= 44


@pytest.mark.parametrize(
    ("decoding", "expected"),
    [
        (Decoding(), [0.2, 0.5, 0, 0.3]),
        (Decoding(temperature=0.5), [4 / 38, 25 / 38, 0, 9 / 38]),
        (Decoding(temperature=1e-4), [0, 1, 0, 0]),
        (Decoding(top_k=2), [0, 5 / 8, 0, 3 / 8]),
        (Decoding(top_p=0.7), [0, 5 / 8, 0, 3 / 8]),
        (Decoding(top_p=0.4), [0, 1, 0, 0]),
    ],
)
def test_decoding_draws_from_the_right_distribution(decoding, expected):
    random = np.random.default_rng(0)
    drawn = Counter(decoding.choose(np.array([0.2, 0.5, 0, 0.3]), random) for _ in range(3000))
    assert [drawn[token_id] / 3000 for token_id in range(4)] == pytest.approx(expected, abs=0.03)


def test_streaming_never_breaks_a_character():
    model = count_text("Việt 漢", "line", "byte", NgramSettings(order=4, smoothing="none"))
    [generation] = generations(model, "", Decoding())
    assert [text for text in generation if text] == list("Việt 漢")
    assert generation.stop == "end marker"


def test_the_command_traces_and_says_why_it_stopped(trained, lmlab):
    status, out, err = lmlab.run("generate", trained, "Ab ", "--max-tokens", 3, "--greedy", "--trace", "--samples", 2)
    assert (status, out.count("Probability"), err.count("length limit")) == (0, 2, 2)
